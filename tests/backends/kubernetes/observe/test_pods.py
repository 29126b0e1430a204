from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.observe import pods

RUNNING, ENDED = {"running": {}}, {"terminated": {"exitCode": 0}}


def pod(**states):
    statuses = [{"name": name, "state": state} for name, state in states.items()]
    return {"metadata": {"labels": {naming.GRACE_PERIOD: "30"}}, "status": {"containerStatuses": statuses}}


def test_the_work_ends_with_the_helper_and_never_waits_for_a_foreign_sidecar():
    assert not pods.end_of_work(pod(main=ENDED, helper=RUNNING, mesh=ENDED))
    assert pods.end_of_work(pod(main=ENDED, helper=ENDED, mesh=RUNNING))
