"""Whose word about a client's address counts for the limits on wrong passwords."""

import json
from types import SimpleNamespace

import pytest
from asgiref.sync import async_to_sync
from django.test import Client

from polyaxon.backends.kubernetes.client.api import Api
from polyaxon.server.accounts import passwords
from polyaxon.server.accounts.models import PasswordTry
from polyaxon.server.asgi.middleware import ForwardedScheme
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.usefixtures("database")

BALANCER, CLAIM = "172.16.0.1", "192.0.2.7"


def counted_as(peer, forwarded=CLAIM):
    """Django's test client opens no connection."""
    passwords._may_be_a_proxy.cache_clear()
    Client().post("/login/", {"username": "a", "password": "b"}, REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)
    return PasswordTry.objects.latest("pk").address


@pytest.mark.extended
@pytest.mark.cluster
def test_a_proxy_is_believed_about_one_address_and_a_job_about_none(db, settings, monkeypatch, cluster, namespace):
    def start(name, labels, volumes=()):
        mounts = [{"name": volume["name"], "mountPath": "/v"} for volume in volumes]
        main = {"name": "main", "image": "python:3.11-slim", "command": ["sleep", "600"], "volumeMounts": mounts}
        spec = {"containers": [main], "volumes": volumes, "terminationGracePeriodSeconds": 0}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec}
        cluster.kubectl("create", "-n", namespace, "-f", "-", input=json.dumps(pod))

    def field(name, path):
        return wait_until(lambda: cluster.kubectl("get", "pod", name, "-n", namespace, f"-o=jsonpath={{{path}}}"), path)

    settings.DETECT_PROXY = True
    monkeypatch.setattr(passwords, "_api", lambda: Api(namespace, str(cluster.kubeconfig)))
    start("job", {"polyaxon/installation": "a"})
    start("ingress", {})
    job, ingress = field("job", ".status.podIP"), field("ingress", ".status.podIP")

    assert [counted_as(peer) for peer in (job, ingress, BALANCER, "8.8.8.8")] == [job, CLAIM, CLAIM, "8.8.8.8"]
    assert counted_as(ingress, f"{CLAIM}, {job}") == job
    assert counted_as(ingress, "[2001:db8::1]:4711") == "2001:db8::/64"

    # It waits for its volume, so it has no address yet. Any address that no other pod has might be its own.
    start("starting", {"polyaxon/installation": "a"}, [{"name": "v", "configMap": {"name": "missing"}}])
    field("starting", ".spec.nodeName")
    assert [counted_as(peer) for peer in (ingress, BALANCER)] == [CLAIM, BALANCER]


def test_nobody_is_believed_by_default_or_while_the_cluster_cannot_be_asked(db, settings, monkeypatch, tmp_path):
    assert counted_as(BALANCER) == BALANCER

    settings.DETECT_PROXY = True
    monkeypatch.setattr(passwords, "_api", lambda: Api("default", str(tmp_path / "missing")))
    assert counted_as(BALANCER) == BALANCER


@pytest.mark.parametrize(
    ("kind", "said", "scheme"), [("http", b"https", "https"), ("websocket", b"https", "wss"), ("http", b"http", "http")]
)
def test_the_scheme_is_the_proxys(kind, said, scheme):
    seen = SimpleNamespace()

    async def application(scope, receive, send):
        seen.scheme = scope["scheme"]

    scope = {"type": kind, "scheme": "http", "headers": [(b"x-forwarded-proto", said)]}
    async_to_sync(ForwardedScheme(application))(scope, None, None)

    assert seen.scheme == scheme
