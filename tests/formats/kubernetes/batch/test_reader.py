import pytest

from polyaxon.spawners.registry import make_plan
from polyaxon.spec.batches import Batch, ExitAction, ExitRule, SuccessRule
from polyaxon.spec.quantities import MAX_SECONDS
from tests.support.batches import errors, indexed, job, on_disruption, on_exit, reading

SIDE = {"name": "side", "image": "busybox"}
MAIN = {"name": "main", "image": "busybox"}


def batch_of(document):
    return reading(document).spec.roles[0].batch


def test_one_pod_is_a_job_with_kubernetes_defaults():
    spec = reading(job(ttlSecondsAfterFinished=None)).spec

    assert (spec.kind, spec.name, spec.termination.ttl) == ("job", "demo", MAX_SECONDS)
    assert spec.roles[0].batch == Batch(max_failures=6)


@pytest.mark.parametrize(
    ("counts", "replicas", "completions"),
    [({"completions": 5}, 1, 5), ({"parallelism": 3}, 3, None), ({"completions": 2, "parallelism": 9}, 2, 2)],
)
def test_several_pods_are_an_experiment_with_no_more_replicas_than_completions(counts, replicas, completions):
    spec = reading(job(**counts)).spec

    assert (spec.kind, make_plan(spec).role_counts) == ("experiment", {"worker": replicas})
    assert spec.roles[0].batch.completions == completions


def test_restarts_in_place_stop_one_short_of_the_limit():
    limits = [batch_of(job(pod={"restartPolicy": "OnFailure"}, backoffLimit=n)).max_failures for n in (0, 1, 4)]

    assert limits == [0, 0, 3]


def test_the_policies_become_rules_and_a_limit_per_index_lifts_the_default_one():
    success = {"rules": [{"succeededIndexes": "0,2-3"}, {"succeededCount": 4}]}
    failure = on_exit("FailIndex", 3, operator="NotIn")

    batch = batch_of(indexed(6, 2, backoffLimitPerIndex=1, successPolicy=success, podFailurePolicy=failure))

    assert batch.max_failures is None
    assert batch.exit_rules == [ExitRule(action=ExitAction.FAIL_INDEX, exit_codes=[3], is_negated=True)]
    assert batch.success_rules == [SuccessRule(count=3, indexes=[(0, 0), (2, 3)]), SuccessRule(count=4)]


def test_ignoring_disruptions_lifts_their_limit():
    assert reading(job(podFailurePolicy=on_disruption("Ignore"))).spec.termination.max_disruptions > 10**6


def test_suspend_holds_it_unless_kueue_is_to():
    queued = {"labels": {"kueue.x-k8s.io/queue-name": "team"}}

    assert reading(job(suspend=True)).spec.scheduling.suspended
    scheduling = reading(job(suspend=True, metadata=queued)).spec.scheduling
    assert (scheduling.queue, scheduling.suspended) == ("team", False)


def test_every_container_gets_the_index_and_the_pod_its_name():
    plan = make_plan(reading(indexed(2, 2, pod={"initContainers": [SIDE], "subdomain": "peers"})).spec)
    template, identity = plan.spec.roles[0].template, plan.identity(plan.replicas[1])

    assert plan.dry_run(plan.replicas[1]).env["JOB_COMPLETION_INDEX"] == "1"
    assert [variable["name"] for variable in template.containers[0]["env"]] == ["JOB_COMPLETION_INDEX"]
    assert (identity.hostname, template.subdomain, identity.labels["job-name"]) == ("demo-1", "peers", "demo")
    assert identity.annotations == {"batch.kubernetes.io/job-completion-index": "1"}


def test_an_exported_job_loses_the_label_by_which_its_controller_would_adopt_the_pods():
    document = job(selector={"matchLabels": {"controller-uid": "abc"}})
    document["spec"]["template"]["metadata"] = {"labels": {"controller-uid": "abc", "app": "x"}}

    read = reading(document)
    plan = make_plan(read.spec)

    assert plan.labels(plan.replicas[0])["app"] == "x"
    assert "abc" not in plan.labels(plan.replicas[0]).values()
    assert len(read.warnings) == 2


def test_a_rule_on_another_containers_exit_keeps_it_from_running():
    read = reading(job(pod={"containers": [MAIN, SIDE]}, podFailurePolicy=on_exit("FailJob", 1, containerName="side")))

    assert "only the exit code of the main container" in str(read.blockers[0])


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (job(pod={"restartPolicy": None}), "restartPolicy: missing or empty; write restartPolicy: Never"),
        (job(pod={"restartPolicy": "Always"}), "is not allowed in a Job"),
        (job(pod={"containers": []}), "a Job needs a container"),
        (job(pod={"subdomain": "A_b"}), "is not a DNS label"),
        (job(completionMode="Indexed", parallelism=2), "write completions: 2"),
        (job(completions=10_001), "over 10,000 completions"),
        (job(parallelism=10_001), "over 10,000 replicas"),
        (job(parallelism=0), "write 1 or more"),
        (job(backofLimit=1), "did you mean backoffLimit?"),
        (job(backoffLimitPerIndex=1), "only an Indexed Job has this"),
        (job(podFailurePolicy=on_exit("Ignore", 0)), "0 is no failure"),
        (job(podFailurePolicy=on_exit("FailIndex", 1)), "without backoffLimitPerIndex"),
        (job(podFailurePolicy=on_exit("Ignore", 1, containerName="mian")), "did you mean main?"),
        (job(podFailurePolicy={"rules": [{"action": "Ignore"}]}), "either onExitCodes or onPodConditions"),
        (job(pod={"restartPolicy": "OnFailure"}, podFailurePolicy=on_exit("Ignore", 1)), "write Never"),
        (indexed(3, 1, maxFailedIndexes=1), "without backoffLimitPerIndex"),
        (indexed(3, 1, successPolicy={"rules": [{"succeededIndexes": "1-3"}]}), "from 0 to 2"),
        (indexed(3, 1, successPolicy={"rules": [{"succeededCount": 4}]}), "write 3 or less"),
        (indexed(3, 1, metadata={"name": "n" * 62}), "is over 63 characters"),
        (job() | {"apiVersion": "batch/v2"}, "write batch/v1"),
        (job() | {"spec": None}, "spec: missing or empty"),
    ],
)
def test_what_kubernetes_would_refuse_is_refused_with_a_remedy(document, words):
    assert words in errors(document)
