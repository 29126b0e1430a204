"""Builds the manifests of Jobs and JobSets, for tests."""

from polyaxon.formats.reader import read
from polyaxon.spec.problems import InvalidSpec, Source
from tests.support.manifests import IMAGE, kubernetes_object, manifest


def job_spec(main="true", pod=None, **spec):
    """`main` is a shell script, or the container's own keys."""
    container = {"name": "main", "image": IMAGE} | ({"command": ["sh", "-c", main]} if isinstance(main, str) else main)
    pod = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 2, "containers": [container], **(pod or {})}
    return {"template": {"spec": pod}, **spec}


def job(main="true", pod=None, metadata=None, **spec):
    spec = job_spec(main, pod, **{"ttlSecondsAfterFinished": 0, **spec})
    return kubernetes_object("Job", "demo", metadata, spec=spec) | {"apiVersion": "batch/v1"}


def indexed(completions, parallelism, main="true", **spec):
    return job(main, completionMode="Indexed", completions=completions, parallelism=parallelism, **spec)


def replicated(name, spec=None, after=None, **keys):
    needs = {"dependsOn": [{"name": other, "status": status} for other, status in after.items()]} if after else {}
    return {"name": name, "template": {"spec": spec or job_spec(backoffLimit=0)}, **needs, **keys}


def jobset(*jobs, metadata=None, **spec):
    spec = {"replicatedJobs": list(jobs), "ttlSecondsAfterFinished": 0, **spec}
    return kubernetes_object("JobSet", "demo", metadata, spec=spec) | {"apiVersion": "jobset.x-k8s.io/v1alpha2"}


def on_exit(action, *codes, operator="In", **keys):
    return {"rules": [{"action": action, "onExitCodes": {"operator": operator, "values": list(codes), **keys}}]}


def on_disruption(action):
    return {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}


def reading(document):
    return read([Source("job.yaml", manifest(document))])


def errors(document):
    try:
        reading(document)
    except InvalidSpec as failure:
        return "\n".join(map(str, failure.problems))
    return ""
