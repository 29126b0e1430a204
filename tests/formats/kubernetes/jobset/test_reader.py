import pytest

from polyaxon.spawners.registry import make_plan
from polyaxon.spec.batches import Cause, Recovery
from tests.support.batches import errors, job_spec, jobset, reading, replicated

PAIR = job_spec(completions=2, parallelism=2)


def test_a_pod_has_the_name_and_the_labels_that_jobset_gives():
    document = jobset(
        replicated("driver"),
        replicated("workers", PAIR, replicas=2),
        coordinator={"replicatedJob": "driver"},
        network={"subdomain": "net"},
    )

    plan = make_plan(reading(document).spec)
    identity = plan.identity(plan.replicas[-1])

    assert plan.role_counts == {"driver": 1, "workers": 4}
    assert (identity.hostname, plan.spec.role("workers").template.subdomain) == ("demo-workers-1-1", "net")
    expected = {
        "jobset-name": "demo",
        "replicatedjob-name": "workers",
        "replicatedjob-replicas": "2",
        "job-index": "1",
        "job-global-index": "2",
        "global-replicas": "3",
        "coordinator": "demo-driver-0-0.net",
    }
    for given in (identity.labels, identity.annotations):
        assert {key: given[f"jobset.sigs.k8s.io/{key}"] for key in expected} == expected


def test_its_jobs_are_indexed_and_restart_in_place_by_default():
    batch = reading(jobset(replicated("a", job_spec(pod={"restartPolicy": None})))).spec.roles[0].batch

    assert (batch.is_indexed, batch.forgets_failures) == (True, True)


def test_in_order_waits_for_each_earlier_job_that_has_replicas():
    jobs = replicated("a"), replicated("none", replicas=0), replicated("c")

    spec = reading(jobset(*jobs, startupPolicy={"startupPolicyOrder": "InOrder"})).spec

    assert {role.name: role.batch.after for role in spec.roles} == {"a": {}, "c": {"a": "ready"}}


def test_a_role_that_only_prepares_does_not_have_the_first_rank():
    spec = reading(jobset(replicated("data"), replicated("train", PAIR, after={"data": "Complete"}))).spec

    assert make_plan(spec).rank_0.name == "train-0"


def test_failure_rules_keep_their_order_causes_and_targets():
    rule = {"action": "FailJobSet", "onJobFailureReasons": ["PodFailurePolicy"], "targetReplicatedJobs": ["a"]}
    policy = {"maxRestarts": 3, "rules": [rule, {"action": "RestartJobAndIgnoreMaxRestarts"}]}

    rules = reading(jobset(replicated("a"), failurePolicy=policy)).spec.termination

    assert rules.max_restarts == 3
    assert rules.recoveries == [
        Recovery(restarts="nothing", causes=[Cause.EXIT_RULE], roles=["a"]),
        Recovery(restarts="batch", is_counted=False),
    ]


def test_exclusive_placement_is_warned_of():
    read = reading(
        jobset(replicated("a"), metadata={"annotations": {"alpha.jobset.sigs.k8s.io/exclusive-topology": "x"}})
    )

    assert ["exclusive placement is not done" in str(warning) for warning in read.warnings] == [True]


def test_a_policy_for_gang_scheduling_gives_a_warning():
    read = reading(jobset(replicated("a"), scheduling={"policy": {"gang": {}}}))

    assert ["admits all replicas together" in str(warning) for warning in read.warnings] == [True]


def test_without_the_sets_host_names_a_pod_keeps_its_own_subdomain():
    own = replicated("a", job_spec(pod={"subdomain": "peers"}))

    read = reading(jobset(own, network={"enableDNSHostnames": False}))

    assert (read.spec.roles[0].template.subdomain, read.warnings) == ("peers", [])


def test_under_a_restart_in_place_one_failure_restarts_the_set():
    policy = {"maxRestarts": 3, "restartStrategy": "InPlaceRestart"}

    spec = reading(jobset(replicated("a", job_spec(backoffLimit=2**31 - 1)), failurePolicy=policy)).spec

    assert (spec.roles[0].batch.max_failures, spec.termination.max_restarts) == (0, 3)


def test_claims_that_it_would_create_keep_it_from_running():
    mounting = job_spec({"volumeMounts": [{"name": "shared", "mountPath": "/data"}]})

    read = reading(
        jobset(replicated("a", mounting), volumeClaimPolicies=[{"templates": [{"metadata": {"name": "shared"}}]}])
    )

    assert ["the platform creates no claims" in str(blocker) for blocker in read.blockers] == [True]


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (jobset(), "this is empty"),
        (jobset(replicated("a", replicas=0)), "no job has a replica"),
        (jobset(replicated("a"), replicated("a")), "another replicated job is named a"),
        (jobset(replicated("A_b")), "is not a role's name"),
        (jobset(replicated("a", after={"b": "Ready"}), replicated("b")), "move b up"),
        (jobset(replicated("first"), replicated("b", after={"frist": "Ready"})), "did you mean first?"),
        (jobset(replicated("a"), successPolicy={"targetReplicatedJobs": ["b"]}), "no replicated job is named"),
        (jobset(replicated("a", PAIR), coordinator={"replicatedJob": "a", "podIndex": 2}), "write 1 or less"),
        (jobset(replicated("a", PAIR, replicas=5001)), "over 10,000 replicas"),
        (jobset({"name": "a"}), "template: missing or empty"),
        (jobset("a"), "is not a map"),
    ],
)
def test_what_jobset_would_refuse_is_refused_with_a_remedy(document, words):
    assert words in errors(document)
