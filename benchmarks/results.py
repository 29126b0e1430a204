"""What a benchmark gives, and the table of them."""

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

HEADER = "| Work | This platform | Compared with | Its figure | Ratio | Target | |\n|---|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Result:
    work: str
    ours: float
    beside: str
    theirs: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    """The target bounds `ours / theirs`. With neither bound, the result is only reported."""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.theirs else 1 if self.ours == 0 else float("inf")

    @property
    def target(self) -> str:
        if self.at_most is not None:
            return f"at most {_times(self.at_most)}"
        return "" if self.at_least is None else f"at least {_times(self.at_least)}"

    @property
    def verdict(self) -> str:
        is_met = (self.at_least or 0) <= self.ratio <= (self.at_most or float("inf"))
        return self.target and ("met" if is_met else "MISSED")

    def __str__(self) -> str:
        ours, theirs = (f"{_rounded(amount)} {self.unit}".strip() for amount in (self.ours, self.theirs))
        cells = [self.work, ours, self.beside, theirs, _times(self.ratio), self.target, self.verdict]
        return f"| {' | '.join(cells)} |"


def table(results: Iterable[Result]) -> str:
    return "\n".join([HEADER, *map(str, results)])


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(*sides: Callable[[], float], rounds: int) -> list[float]:
    """The sides take turns, so that a change in the machine's load meets them alike."""
    measured = [[side() for side in sides] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*measured, strict=True)]


def _rounded(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"


def _times(ratio: float) -> str:
    return f"1/{_rounded(1 / ratio)}" if 0 < ratio < 0.5 else f"{_rounded(ratio)}\N{MULTIPLICATION SIGN}"
