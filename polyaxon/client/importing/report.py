"""What an import has done so far."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from polyaxon.client.transport import Json

KINDS = ("experiments", "runs", "logged_models", "models", "versions")
OUTCOMES = ("new", "changed", "same", "gone")
MAX_KEPT_PROBLEMS = 1000


@dataclass
class Report:
    project: str
    on_progress: Callable[["Report"], None]
    on_problem: Callable[[str], None]
    source: str = ""
    stage: str = "runs"
    done: int = 0
    total: int | None = None
    """Of this stage, if the source says it."""
    outcomes: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    experiment_ids: dict[str, str] = field(default_factory=dict)
    """The id here of each of the source's experiments."""
    points: int = 0
    files: int = 0
    bytes: int = 0
    problems: list[str] = field(default_factory=list)
    problem_count: int = 0
    notes: list[str] = field(default_factory=list)

    def begin(self, stage: str, total: int | None = None) -> None:
        self.stage, self.done, self.total = stage, 0, total

    def advance(self, count: int = 1) -> None:
        self.done += count
        self.on_progress(self)

    def complain(self, what: str, why: object) -> None:
        text = f"{what}: {' '.join(str(why).split())}" if what else str(why)
        self.problem_count += 1
        if len(self.problems) < MAX_KEPT_PROBLEMS:
            self.problems.append(text)
        self.on_problem(text)

    def accept(self, kind: str, what: str, answer: Json) -> bool:
        """Counts the server's answer to a record, and says whether that thing is there now."""
        if "error" in answer:
            self.complain(what, answer["error"])
            return False
        self.outcomes[kind][answer["outcome"]] += 1
        return bool(answer["outcome"] != "gone")

    def as_json(self) -> Json:
        counts = {kind: {outcome: self.outcomes[kind][outcome] for outcome in OUTCOMES} for kind in KINDS}
        names = ("experiment_ids", "points", "files", "bytes", "problem_count", "problems", "notes")
        return {"source": self.source, "project": self.project, **counts} | {name: vars(self)[name] for name in names}
