"""Kubernetes manifests of several documents, for tests."""

import json

IMAGE = "python:3.11-slim"


def manifest(*documents):
    return "\n---\n".join(map(json.dumps, documents))


def kubernetes_object(kind, name, metadata=None, **content):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **(metadata or {})}, **content}


def service(name="peers", selector=None, metadata=None, **spec):
    spec = {"selector": selector or {"job-name": "demo"}, **(spec or {"clusterIP": "None"})}
    return kubernetes_object("Service", name, metadata, spec=spec)


def config_map(name, data, **content):
    return kubernetes_object("ConfigMap", name, data=data, **content)


def indexed_job(size=2, pod=None, metadata=None, spec=None, **container):
    """The Job `demo`, whose pods are `demo-N.peers`."""
    containers = [{"name": "main", "image": IMAGE, **(container or {"command": ["true"]})}]
    pod = {"subdomain": "peers", "restartPolicy": "Never", "containers": containers, **(pod or {})}
    counts = {"completions": size, "parallelism": size, "completionMode": "Indexed", "backoffLimit": 0}
    spec = counts | {"ttlSecondsAfterFinished": 0, "template": {"spec": pod}} | (spec or {})
    return kubernetes_object("Job", "demo", metadata, spec=spec) | {"apiVersion": "batch/v1"}


def submit(platform, *documents):
    client = platform.client
    return client.submit(client.me()["default_project"], manifest(*documents))["id"]
