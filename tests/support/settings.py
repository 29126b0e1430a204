"""Django's settings for tests, cut off from the developer's own home folder, server and cluster."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name.startswith(("POLYAXON_", "KUBERNETES_")) and not name.startswith("POLYAXON_TEST_"):
        del os.environ[name]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # tests start the package hundreds of times
os.environ["POLYAXON_HOME"] = tempfile.mkdtemp(prefix="polyaxon-test-")
os.environ["KUBECONFIG"] = f"{os.environ['POLYAXON_HOME']}/no-kubeconfig"
atexit.register(shutil.rmtree, os.environ["POLYAXON_HOME"], ignore_errors=True)

from polyaxon.server.core.settings import *  # noqa: E402, F403
from polyaxon.server.core.settings import DATABASES, HOME  # noqa: E402

DATABASES["default"]["TEST"] = {"NAME": HOME.path / "test.sqlite3"}  # a file, so that threads can share it
