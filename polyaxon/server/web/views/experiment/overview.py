"""An experiment's first tab: its status, replicas, history and lineage."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from django.db.models import Q
from django.utils import timezone

from polyaxon.lifecycle.statuses import FINAL_STATUSES, Reason, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.completions import completions_of
from polyaxon.server.experiments.gpu_warnings import gpu_warnings
from polyaxon.server.experiments.models import Dependency, Experiment, HistoryEntry, Job, Purpose
from polyaxon.server.experiments.models.jobs import PLACEMENT
from polyaxon.server.experiments.nested_runs import nested_runs
from polyaxon.server.web.views.experiment.base import ExperimentPage, has_tab

TONES = {Status.FAILED: "bad", Status.SUCCEEDED: "good", Status.QUEUED: "warn", Status.SUSPENDED: "warn"}
TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f]")
MAX_VALUES = 200
MAX_PER_ROLE = 32
NEAR_THE_LIMIT = 0.9
MAX_ENTRIES = 60
MAX_RUNS = 12
UPSTREAM = {Purpose.IMAGE: "Image built by", Purpose.OUTPUTS: "Reads outputs of", Purpose.VIEW: "Shows"}
DOWNSTREAM = {Purpose.IMAGE: "Image used by", Purpose.OUTPUTS: "Outputs read by", Purpose.VIEW: "Shown in"}


@dataclass(frozen=True)
class Use:
    resource: str
    peak: float | None
    requested: float | None
    limit: float | None

    @property
    def is_tight(self) -> bool:
        return bool(self.peak and self.limit and self.peak >= self.limit * NEAR_THE_LIMIT)


@dataclass(frozen=True)
class Replica:
    job: Job
    """The replica's latest job."""
    before: Job | None
    restarts: int = 0

    @property
    def place(self) -> tuple[int, int]:
        return self.job.index, self.job.completion or 0

    @property
    def uses(self) -> list[Use]:
        return [self._use("cpu", self.job.peak_cpu), self._use("memory", self.job.peak_memory)]

    @property
    def devices(self) -> list[Use]:
        return [self._use(name, None) for name in self.job.resources if name in ("gpu", "tpu") or "/" in name]

    def _use(self, resource: str, peak: float | None) -> Use:
        bounds = self.job.resources.get(resource, {})
        return Use(resource, peak, bounds.get("requests", bounds.get("limits")), bounds.get("limits"))


@dataclass(frozen=True)
class RoleRows:
    name: str
    counts: list[tuple[str, int]]
    shown: list[Replica]
    left_out: int


@dataclass(frozen=True)
class Step:
    entry: HistoryEntry
    seconds: float | None
    """How long the status lasted; None for a warning and for the end."""


@dataclass(frozen=True)
class Timeline:
    attempts: list[tuple[int, list[Step]]]
    is_cut: bool


@dataclass(frozen=True)
class RelatedRuns:
    label: str
    runs: list[Experiment]
    more: int
    unseen: int
    """The number of runs that it needs and that are deleted, or that the user may not see."""


class OverviewPage(ExperimentPage):
    template_name = "web/experiment/overview.html"

    def content(self, pk: int) -> dict[str, Any]:
        experiment, shows_all = self.experiment, "all" in self.request.GET
        attempts = range(1, experiment.attempt + 1)
        attempt = next((n for n in attempts if str(n) == self.request.GET.get("attempt")), experiment.attempt)
        culprit, roles = culprit_of(experiment), roles_of(experiment, attempt, shows_all=shows_all)
        most = None if shows_all else MAX_VALUES
        return {
            "tone": TONES.get(Status(experiment.status), ""),
            "culprit": culprit,
            "gpu_warnings": gpu_warnings(experiment),
            "last_lines": last_lines_of(culprit),
            "has_logs": has_tab(experiment, "logs"),
            "attempt": attempt,
            "attempts": attempts,
            "roles": roles,
            "completions": [found for found in completions_of(experiment) if found.total > 1][:most],
            "turn_roles": [role.name for role in experiment.spec.roles if role.takes_turns],
            "has_crowd": any(len(role.shown) > 1 for role in roles),
            # As pairs, since a template would take a param named `items` for the method.
            "params": list(experiment.params.items())[:most],
            "metrics": sorted(experiment.metrics.items())[:most],
            "logged_outputs": list(experiment.logged_outputs.items())[:most],
            "timeline": timeline_of(experiment, shows_all=shows_all),
            "lineage": lineage_of(experiment, self.user),
            **_nested_table(experiment),
        }


def culprit_of(experiment: Experiment) -> Job | None:
    """Returns the culprit's job that failed, rather than a restart of it under the same name."""
    if not experiment.culprit:
        return None
    runs = experiment.jobs.named(experiment.culprit)
    return runs.filter(status=Status.FAILED).last() or runs.last()


def last_lines_of(job: Job | None) -> str:
    return TERMINAL_CODE.sub("", "\n".join(job.last_lines)) if job else ""


def roles_of(experiment: Experiment, attempt: int, *, shows_all: bool) -> list[RoleRows]:
    """Returns a row for each replica, or for each completion where a replica runs several."""
    roles: dict[str, dict[tuple[int, int | None], Replica]] = defaultdict(dict)
    for job in experiment.jobs.filter(attempt=attempt).defer("last_lines", *PLACEMENT):
        earlier = roles[job.role].get(key := (job.index, job.completion))
        restarts = job.restart if job.completion is None else earlier.restarts + 1 if earlier else 0
        roles[job.role][key] = Replica(job, earlier.job if earlier else None, restarts)
    most = None if shows_all else MAX_PER_ROLE
    return [_role_rows(name, list(replicas.values()), most, experiment.culprit) for name, replicas in roles.items()]


def timeline_of(experiment: Experiment, *, shows_all: bool) -> Timeline:
    newest_first = experiment.history.order_by("-id")
    entries = list(newest_first if shows_all else newest_first[: MAX_ENTRIES + 1])
    shown = entries if shows_all else entries[:MAX_ENTRIES]
    steps, until = [], timezone.now()
    for entry in shown:
        is_warning = entry.reason == Reason.WARNING
        lasts = not is_warning and entry.status not in FINAL_STATUSES
        steps.append(Step(entry, (until - entry.created_at).total_seconds() if lasts else None))
        until = until if is_warning else entry.created_at
    by_attempt = groupby(reversed(steps), lambda step: step.entry.attempt)
    return Timeline([(attempt, list(its_steps)) for attempt, its_steps in by_attempt], len(shown) < len(entries))


def lineage_of(experiment: Experiment, user: User) -> list[RelatedRuns]:
    """Returns the runs that an experiment came from and led to. Only those that the user may see are named."""
    visible = visible_experiments(user).select_related(None).only("name", "kind", "status").order_by("-pk")

    def relation(label: str, condition: Q, needed: int = 0) -> RelatedRuns:
        runs = list(visible.filter(condition)[:MAX_RUNS])
        count = visible.filter(condition).count() if len(runs) == MAX_RUNS else len(runs)
        return RelatedRuns(label, runs, count - len(runs), max(needed - count, 0))

    same_outputs = Q(outputs=experiment.outputs_id)
    found = [relation("Part of", Q(pk=experiment.parent_id))] if experiment.parent_id else []
    if experiment.origin_id and experiment.reason == Reason.REUSED:
        found.append(relation("Reuses", Q(pk=experiment.origin_id)))
    elif experiment.origin_id:
        origin = Q(pk=experiment.origin_id)
        found += [relation("Resumed from", origin & same_outputs), relation("Restarted from", origin & ~same_outputs)]
    needs = set(experiment.dependencies.values_list("purpose", "upstream"))
    for purpose, label in UPSTREAM.items():
        if ids := [upstream for its_purpose, upstream in needs if its_purpose == purpose]:
            found.append(relation(label, Q(pk__in=ids), len(ids)))
    reuses = Q(reason=Reason.REUSED)
    clones = Q(origin=experiment) & ~reuses
    found.append(relation("Reused by", Q(origin=experiment) & reuses))
    found += [relation("Resumed as", clones & same_outputs), relation("Restarted as", clones & ~same_outputs)]
    for purpose, label in DOWNSTREAM.items():
        dependents = Dependency.objects.filter(upstream=experiment, purpose=purpose).values("experiment")
        found.append(relation(label, Q(pk__in=dependents)))
    return [each for each in found if each.runs or each.unseen]


def _nested_table(experiment: Experiment) -> dict[str, Any]:
    if not (nested := nested_runs(experiment)):
        return {}
    return {
        "nested": nested,
        "nested_ids": ",".join(str(run.experiment.pk) for run in nested.results),
        "nested_columns": [*nested.results[0].params, *nested.results[0].metrics],
        "nested_rows": [(run.experiment, [*run.params.values(), *run.metrics.values()]) for run in nested.results],
    }


def _role_rows(role: str, replicas: list[Replica], most: int | None, culprit: str) -> RoleRows:
    """Returns a role's rows. Of a large role it keeps the culprit, failures, rare statuses and restarts first."""
    counts = Counter(replica.job.status for replica in replicas)

    def order(replica: Replica) -> tuple[bool, bool, int, int]:
        job = replica.job
        return job.name != culprit, job.status != Status.FAILED, counts[job.status], -replica.restarts

    shown = sorted(sorted(replicas, key=order)[:most], key=lambda replica: replica.place)
    return RoleRows(role, counts.most_common(), shown, len(replicas) - len(shown))
