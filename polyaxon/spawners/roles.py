"""Free-form roles. No replica decides alone: the roles' completion policies do, and the rest are then stopped."""

from polyaxon.spawners import nni
from polyaxon.spawners.plan import Duty, Launch, Replica, Site
from polyaxon.spawners.strict_shell import script_of
from polyaxon.spec.workload import Workload


def duty(spec: Workload, replica: Replica) -> Duty:
    return Duty.SERVICE


def launch(spec: Workload, replica: Replica, site: Site) -> Launch:
    script = script_of(spec, replica, site)
    return nni.launch(script, spec.nni, replica, site) if spec.nni else Launch(script)
