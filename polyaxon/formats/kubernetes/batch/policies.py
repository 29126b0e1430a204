"""Turns a Job's counts, limits and policies into a Batch, and checks them as Kubernetes does."""

from typing import Any

from polyaxon.formats.core.limits import MAX_REPLICAS
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.kubernetes.batch import sections
from polyaxon.formats.kubernetes.batch.sections import JobSpec
from polyaxon.spec.batches import Batch, ExitAction, ExitRule, SuccessRule
from polyaxon.spec.pod_template import PodTemplate
from polyaxon.spec.ranges import Ranges, count
from polyaxon.spec.scalars import shown

BACKOFF_LIMIT = 6
_ACTIONS = {
    "FailJob": ExitAction.FAIL_BATCH,
    "FailIndex": ExitAction.FAIL_INDEX,
    "Ignore": ExitAction.IGNORE,
    "Count": ExitAction.COUNT,
}


def make_batch(job: JobSpec, template: PodTemplate, at: Cursor, *, is_in_set: bool) -> Batch:
    """Takes the restart policy out of the pod. A JobSet's Job has other defaults than one on its own."""
    is_indexed = job.completionMode == "Indexed" or (is_in_set and not job.completionMode)
    in_place = _restarts_in_place(job, template.pod, at / "template" / "spec" / "restartPolicy", is_in_set)
    completions = _completions(job, is_indexed, is_in_set, at / "completions")
    parallelism = min(job.parallelism or 1, completions or MAX_REPLICAS + 1)
    for key in () if is_indexed else job.written("backoffLimitPerIndex", "successPolicy"):
        (at / key).error("only an Indexed Job has this; add `completionMode: Indexed`")
    if job.maxFailedIndexes is not None and job.backoffLimitPerIndex is None:
        (at / "maxFailedIndexes").error("no index fails by itself without backoffLimitPerIndex; add that")
    limit = BACKOFF_LIMIT if job.backoffLimit is None and job.backoffLimitPerIndex is None else job.backoffLimit
    if in_place and limit:  # Kubernetes fails such a Job as soon as the count of restarts reaches the limit
        limit -= 1
    failure_rules = zip(
        job.podFailurePolicy.rules if job.podFailurePolicy else [], at / "podFailurePolicy" / "rules", strict=False
    )
    success_rules = zip(
        job.successPolicy.rules if job.successPolicy else [], at / "successPolicy" / "rules", strict=False
    )
    return Batch(
        parallelism=parallelism,
        completions=completions,
        is_indexed=is_indexed,
        max_failures=limit,
        forgets_failures=in_place,
        max_failures_per_index=job.backoffLimitPerIndex,
        max_failed_indexes=job.maxFailedIndexes,
        exit_rules=[rule for found in failure_rules if (rule := _exit_rule(job, template, *found))],
        success_rules=[_success_rule(completions or parallelism, *found) for found in success_rules],
    )


def _restarts_in_place(job: JobSpec, pod: dict[str, Any], at: Cursor, is_in_set: bool) -> bool:
    needs_never = job.written("podFailurePolicy", "backoffLimitPerIndex")
    policy = pod.pop("restartPolicy", None) or (is_in_set and ("Never" if needs_never else "OnFailure"))
    if policy not in ("Never", "OnFailure"):
        problem = f"{shown(policy)} is not allowed in a Job" if policy else "missing or empty"
        at.error(f"{problem}; write restartPolicy: Never, or OnFailure")
    elif policy == "OnFailure" and needs_never:
        at.error(f"{needs_never[0]} counts failed pods, and OnFailure lets none fail; write Never")
    return bool(policy == "OnFailure")


def _completions(job: JobSpec, is_indexed: bool, is_in_set: bool, at: Cursor) -> int | None:
    if job.completions or not job.parallelism:
        return job.completions or 1
    if is_indexed and is_in_set:
        at.warning(f"an Indexed Job needs completions, so it is taken to be the parallelism, {job.parallelism}")
    elif is_indexed:
        at.error(f"an Indexed Job needs this; for one index a pod, write completions: {job.parallelism}")
    return job.parallelism if is_indexed else None


def _exit_rule(job: JobSpec, template: PodTemplate, rule: sections.FailureRule, at: Cursor) -> ExitRule | None:
    action, codes = _ACTIONS[rule.action], rule.onExitCodes
    if action is ExitAction.FAIL_INDEX and job.backoffLimitPerIndex is None:
        (at / "action").error("no index fails by itself without backoffLimitPerIndex; add that")
    if not codes:
        is_seen = [(found.type, found.status.lower()) == ("DisruptionTarget", "true") for found in rule.onPodConditions]
        for place in (place for place, seen in zip(at / "onPodConditions", is_seen, strict=False) if not seen):
            place.warning("of a pod's conditions only a true DisruptionTarget is seen, so this never matches")
        return ExitRule(action=action, on_disruption=True) if any(is_seen) else None
    if codes.operator == "In" and 0 in codes.values:
        (at / "onExitCodes" / "values").error("0 is no failure; remove it")
    names, named = [container["name"] for container in template.containers], at / "onExitCodes" / "containerName"
    if codes.containerName not in (None, *names):
        advice = did_you_mean(str(codes.containerName), names) or f"write {one_of(names)}"
        named.error(f"the pod has no such container; {advice}")
    elif codes.containerName not in (None, template.container):
        named.blocker(f"rules see only the exit code of the main container, {template.container}; remove this rule")
    is_negated, is_for_main = codes.operator == "NotIn", bool(codes.containerName)
    return ExitRule(action=action, exit_codes=codes.values, is_negated=is_negated, is_for_main=is_for_main)


def _success_rule(completions: int, rule: sections.SuccessRule, at: Cursor) -> SuccessRule:
    indexes: Ranges = []
    for part in rule.succeededIndexes.split(",") if rule.succeededIndexes else ():
        first, _, last = part.partition("-")
        if not (indexes[-1][1] if indexes else -1) < int(first) <= int(last or first) < completions:
            (at / "succeededIndexes").error(f"list them in rising order, each once, from 0 to {completions - 1}")
            return SuccessRule(count=completions)
        indexes.append((int(first), int(last or first)))
    most = count(indexes) or completions
    if (rule.succeededCount or most) > most:
        (at / "succeededCount").error(f"this is never reached; write {most} or less")
    return SuccessRule(count=rule.succeededCount or most, indexes=indexes)
