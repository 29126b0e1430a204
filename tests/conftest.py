import contextlib
import gc
import os
import subprocess
import sys
import uuid

import environ
import pytest
from django.db import connections
from hypothesis import HealthCheck, settings

from polyaxon.home import Home
from polyaxon.server.experiments.backends import installation_name
from tests.rig.waiting import wait_until
from tests.support.claims import make_claim
from tests.support.platform import Platform
from tests.support.production import Production

pytest_plugins = ["tests.rig.fixtures"]

# A busy machine is no reason to fail, and a run that passed must pass again.
settings.register_profile("steady", deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("steady")

BACKENDS = ["local", pytest.param("kubernetes", marks=pytest.mark.cluster)]


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Keep Django's test database in PostgreSQL.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that use Django's database, and groups those that must share a worker."""
    for item in items:
        if {"db", "transactional_db"} & set(item.fixturenames) and not item.get_closest_marker("django_db"):
            item.add_marker(pytest.mark.django_db)
        # Disruptive tests of the cluster take turns. The others run beside its first ones, which mostly wait.
        if item.get_closest_marker("disruptive"):
            item.add_marker(pytest.mark.xdist_group("cluster" if item.get_closest_marker("cluster") else "machine"))
    items.sort(key=lambda item: item.path.name == "test_chaos.py" and bool(item.get_closest_marker("cluster")))


def pytest_collection_finish():
    gc.freeze()  # or every full collection of garbage walks all the modules and tests again


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if request.config.getoption("--postgres"):
        database = environ.Env.db_url_config(request.getfixturevalue("postgres").new_database())
        database["ENGINE"] = "polyaxon.server.core.postgresql"  # as the settings choose
        connections.settings["default"].update(database, OPTIONS={})
        connections.settings["default"]["TEST"]["NAME"] = None
        del connections["default"]


@pytest.fixture(scope="session")
def local(tmp_path_factory):
    with contextlib.closing(Platform(tmp_path_factory.mktemp("local"))) as platform:
        yield platform


@pytest.fixture(scope="session")
def kubernetes(tmp_path_factory, cluster):
    with (
        _on_cluster(cluster, tmp_path_factory.mktemp("volume")) as options,
        contextlib.closing(Platform(tmp_path_factory.mktemp("kubernetes"), **options)) as platform,
    ):
        yield platform


@pytest.fixture(scope="session")
def unshared(tmp_path_factory, cluster):
    """On the cluster, as from a laptop: no shared volume, and no route from the pods to the server."""
    with (
        _on_cluster(cluster) as options,
        contextlib.closing(Platform(tmp_path_factory.mktemp("unshared"), **options)) as platform,
    ):
        yield platform


@pytest.fixture(
    params=["local", *(pytest.param(name, marks=pytest.mark.cluster) for name in ("kubernetes", "unshared"))]
)
def anywhere(request):
    """A shared server for each way in which outputs are kept."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def platform(request, backend):
    """A server that other tests use too, on each backend."""
    return request.getfixturevalue(backend)


@pytest.fixture(autouse=True)
def _own_installation():
    """Each test has a database of its own, and so another name."""
    installation_name.cache_clear()


@pytest.fixture(scope="session")
def blank_database(tmp_path_factory):
    """A migrated SQLite file with no data. Migrating is half of the time that a new server takes to start."""
    home = Home(tmp_path_factory.mktemp("blank"))
    env = os.environ | {"POLYAXON_HOME": str(home.path), "DJANGO_SETTINGS_MODULE": "polyaxon.server.core.settings"}
    subprocess.run([sys.executable, "-m", "polyaxon.server", "migrate", "--skip-checks"], env=env, check=True)
    return home.database


@pytest.fixture
def own_platform(request, tmp_path_factory, blank_database):
    """Makes installations that a test may configure, stop or kill."""
    with contextlib.ExitStack() as stack:

        def make(backend="local", *, production=False, shared_volume=True, **settings):
            folder = tmp_path_factory.mktemp("platform")
            if backend == "kubernetes":
                cluster = request.getfixturevalue("cluster")
                volume = tmp_path_factory.mktemp("volume") if shared_volume else None
                settings = stack.enter_context(_on_cluster(cluster, volume)) | settings
            if not production:
                platform = Platform(folder, blank_database=blank_database, **settings)
                return stack.enter_context(contextlib.closing(platform))
            services = request.getfixturevalue("postgres"), request.getfixturevalue("redis")
            platform = stack.enter_context(contextlib.closing(Production(folder, *services, **settings)))
            platform.start()
            return platform

        yield make


@contextlib.contextmanager
def _on_cluster(cluster, volume_folder=None):
    """A namespace; with a folder, also a claim for outputs."""
    name = f"test-{uuid.uuid4().hex[:8]}"
    options = {"backend": "kubernetes", "cluster": cluster, "namespace": name}
    cluster.kubectl("create", "namespace", name)
    try:
        if volume_folder:
            make_claim(cluster, name, "outputs", volume_folder)
            options |= {"POLYAXON_OUTPUTS_CLAIM": "outputs", "POLYAXON_OUTPUTS_FOLDER": str(volume_folder)}
        wait_until(lambda: cluster.kubectl("get", "serviceaccounts", "-n", name), "the default service account")
        yield options | {"volume": volume_folder}
    finally:
        cluster.kubectl("delete", "namespace", name, "--wait=false")
        cluster.kubectl("delete", "persistentvolumes", "-l", f"namespace={name}", "--wait=false")
