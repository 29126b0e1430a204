"""An installation in the production layout, in a namespace of its own on the test cluster."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

from polyaxon.backends.kubernetes.client.api import Api
from tests.rig.fixtures import Cluster
from tests.rig.services import Postgres, Redis
from tests.rig.waiting import wait_until
from tests.support.production import Production


@contextlib.contextmanager
def installation(folder: Path) -> Iterator[Production]:
    # Never KUBECONFIG or ~/.kube, which may name a cluster that matters.
    if not (kubeconfig := os.environ.get("POLYAXON_TEST_KUBECONFIG")):
        raise SystemExit("This needs the test cluster: `tests/rig/cluster with python -m benchmarks NAME`")
    cluster = Cluster(Path(kubeconfig))
    with contextlib.ExitStack() as stack:
        services = []
        for kind in (Postgres, Redis):
            (own := folder / kind.__name__).mkdir()
            services.append(service := kind(own))
            stack.callback(service.stop)
            service.start()
        namespace = stack.enter_context(_namespace(cluster))
        platform = Production(folder, *services, workers=1, backend="kubernetes", cluster=cluster, namespace=namespace)
        stack.callback(platform.close)
        url = platform.env["POLYAXON_HOST"].replace("127.0.0.1", cluster.gateway)
        platform.env |= {"POLYAXON_HOST": url, "POLYAXON_JOB_API_URL": url}
        platform.commands["api"] += ["--host", cluster.gateway]
        platform.commands["worker-0"] = ["worker"]
        platform.start()
        yield platform


def api_of(platform: Production) -> Api:
    return Api(platform.namespace, str(platform.cluster.kubeconfig))


@contextlib.contextmanager
def _namespace(cluster: Cluster) -> Iterator[str]:
    name = f"bench-{uuid.uuid4().hex[:8]}"
    cluster.kubectl("create", "namespace", name)
    try:
        wait_until(lambda: cluster.kubectl("get", "serviceaccounts", "-n", name), "the default service account")
        yield name
    finally:
        # No kubelet confirms the end of a pod on a stand-in node.
        cluster.kubectl("delete", "--raw", f"/api/v1/namespaces/{name}/pods?gracePeriodSeconds=0")
        cluster.kubectl("delete", "namespace", name, "--timeout=300s")
