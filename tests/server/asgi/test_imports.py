import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.usefixtures("database")

START = """
import sys
import polyaxon.server.asgi.application, polyaxon.server.urls, polyaxon.server.scheduler.tasks
from polyaxon.server.scheduler.monitor import Monitor
print(*sys.modules)
"""
ON_FIRST_USE = {"aiohttp", "boto3", "kubernetes", "numpy", "optuna", "plotly", "prometheus_client", "scipy", "sklearn"}


def test_a_server_starts_without_the_libraries_that_a_plain_local_run_never_uses(tmp_path):
    env = os.environ | {"POLYAXON_HOME": str(tmp_path), "POLYAXON_EMBEDDED": "1"}
    env["DJANGO_SETTINGS_MODULE"] = "polyaxon.server.core.settings"

    loaded = subprocess.check_output([sys.executable, "-c", START], env=env, text=True).split()

    assert "django" in loaded
    assert ON_FIRST_USE.intersection(loaded) == set()
