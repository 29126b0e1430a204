"""A build is one replica that runs Buildah. Its variables say what to build."""

import shlex

from polyaxon.spawners.plan import Launch, Replica, Site
from polyaxon.spec.workload import Workload


def launch(spec: Workload, replica: Replica, site: Site) -> Launch:
    return Launch(f"sh {shlex.quote(site.scripts_path)}/build.sh")
