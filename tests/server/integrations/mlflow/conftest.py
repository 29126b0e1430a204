import contextlib

import pytest

from polyaxon.server.experiments.models import Experiment
from tests.server.integrations.mlflow.calling import job_of
from tests.server.integrations.mlflow.side_by_side import PROGRAMS, Player, SideBySide, mlflow_server, wait_for
from tests.support.platform import Platform


@pytest.fixture(scope="session")
def both_servers(tmp_path_factory, cluster, blank_database):
    """MLflow's own server and ours, each with a client. The cluster's walls keep their telemetry in."""
    if not (PROGRAMS / "mlflow").exists():
        pytest.fail("MLflow's server is not installed; run `tests/rig/install all`")
    folder = tmp_path_factory.mktemp("side-by-side")
    with contextlib.ExitStack() as stack:

        def closed_later(thing):
            return stack.enter_context(contextlib.closing(thing))

        theirs = closed_later(Player(folder / "theirs", stack.enter_context(mlflow_server(folder))))
        platform = closed_later(Platform(folder, blank_database=blank_database))
        assert platform.client.me()
        url, token = platform.home.running_server().url, platform.home.token_file.read_text().strip()
        ours = closed_later(Player(folder / "ours", url, token))
        wait_for(theirs.url)
        yield SideBySide(theirs, ours, platform)


@pytest.fixture
def both(both_servers):
    """The servers keep their data from test to test, so each test uses names of its own."""
    both_servers.forget_ids()
    return both_servers


@pytest.fixture
def managed(submit):
    """Its jobs' token is valid."""
    experiment = submit(workers=1, params={"layers": [8, 4], "lr": 0.1, "commit": "123"})
    Experiment.objects.filter(pk=experiment.pk).update(progress={"on_backend": True}, status="running")
    return experiment


@pytest.fixture
def job(managed):
    return job_of(managed, "master-0")
