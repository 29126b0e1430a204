from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.observe import pods

RUNNING, ENDED = {"running": {}}, {"terminated": {"exitCode": 0}}


def pod(**states):
    statuses = [{"name": name, "state": state} for name, state in states.items()]
    return {"metadata": {"labels": {naming.GRACE_PERIOD: "30"}}, "status": {"containerStatuses": statuses}}


def test_the_work_ends_with_the_helper_and_never_waits_for_a_foreign_sidecar():
    assert not pods.end_of_work(pod(main=ENDED, helper=RUNNING, mesh=ENDED))
    assert pods.end_of_work(pod(main=ENDED, helper=ENDED, mesh=RUNNING))


def test_a_pods_image_is_given_by_digest_also_once_only_its_status_is_left():
    status = {"name": "main", "image": "library/python:3", "imageID": "library/python@sha256:abc"}
    pod = {"metadata": {"labels": {}}, "spec": {}, "status": {"containerStatuses": [status]}}

    assert pods.image_of(pod) == "library/python:3@sha256:abc"
    pod["spec"]["containers"] = [{"name": "main", "image": "python:3"}]
    assert pods.image_of(pod) == "python:3@sha256:abc"
    assert pods.image_of(pod | {"status": {"containerStatuses": [status | {"imageID": ""}]}}) == ""
