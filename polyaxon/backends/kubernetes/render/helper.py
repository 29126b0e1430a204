"""Works out what the helper, a pod's second container, has to do for a gang, and its mounts and command."""

import json
from dataclasses import dataclass, replace

from polyaxon.agent.tunnel import API_PORT
from polyaxon.backends.base import Gang, UpstreamRun
from polyaxon.backends.command import exclusions
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.render import queues, volumes
from polyaxon.backends.kubernetes.render.volumes import Mount
from polyaxon.spawners.batches import completion_name
from polyaxon.spawners.plan import Replica
from polyaxon.spec.quantities import MAX_SECONDS

MAX_INLINE_CODE = 900 * 1024
"""The largest snapshot that travels in a Secret, so that the pods start also while the server is down."""
TIME_TO_SAVE = 30 * 60
"""The seconds that a stopped pod gets on top of the grace period, to save its outputs."""
# It requests nothing, so that a pod requests exactly what the user wrote.
RESOURCES = {"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "1", "memory": "512Mi"}}


@dataclass(frozen=True)
class Helper:
    gang: Gang
    config: ClusterConfig

    @property
    def is_needed(self) -> bool:
        return bool(self.gang.code or self.is_awaited or self._fetched or self.has_tunnel or self._size > 1)

    @property
    def saves(self) -> bool:
        return self.gang.outputs.volume is None

    @property
    def keeps_working_folder(self) -> bool:
        """Whether the working folder is saved. With no uploaded code the job works in its image's folder."""
        return bool(self.gang.code) and self.gang.plan.spec.kind.traits.keeps_working_folder

    @property
    def may_track(self) -> bool:
        return not self.gang.plan.spec.kind.traits.makes_image

    @property
    def tracks(self) -> bool:
        return self.may_track and bool(self.api_url)

    @property
    def reads_loggers(self) -> bool:
        return self.tracks and self.gang.plan.spec.kind.traits.has_loggers

    @property
    def is_awaited(self) -> bool:
        """Whether the job ends only once the helper has delivered what the command left."""
        return self.saves or self.keeps_working_folder or self.tracks

    @property
    def has_inline_code(self) -> bool:
        return self.gang.code is not None and self.gang.code.size <= MAX_INLINE_CODE

    @property
    def needs_the_server(self) -> str | None:
        """What the pods need the server for, as part of a message, or None if they do not."""
        if self.saves:
            return "to save the outputs, which have no shared volume"
        if self.gang.code and not self.has_inline_code:
            return f"to fetch code that is over {MAX_INLINE_CODE // 1024} KiB packed"
        if self._fetched or self.gang.plan.spec.kind.traits.views_runs:
            return "to fetch the outputs of other runs"
        if (source := self.gang.plan.spec.metric_source) and source.path:
            return f"to send the metrics in {source.path}"
        return None

    @property
    def has_tunnel(self) -> bool:
        return self.config.has_tunnels and (self.may_track or bool(self.needs_the_server))

    @property
    def api_url(self) -> str | None:
        return f"http://127.0.0.1:{API_PORT}" if self.has_tunnel else self.config.job_api_url

    @property
    def links(self) -> dict[str, str]:
        return self.gang.attachments.link_targets(lambda volume: volume.path_in_pod)

    def shared_mounts(self, *, as_helper: bool) -> list[Mount]:
        needs_volume = as_helper and (self.keeps_working_folder or self.reads_loggers)
        upstream = [volumes.scratch(f"earlier-{run.experiment}", volumes.upstream_path(run)) for run in self._fetched]
        return [
            *[volumes.scratch("helper", volumes.HELPER_FOLDER)] * self.is_needed,
            *[volumes.scratch("code", volumes.CODE)] * bool(self.gang.code),
            *[volumes.scratch("outputs", volumes.OUTPUTS)] * self.saves,
            *(
                mount
                for mount in volumes.from_the_catalogue(self.gang)
                if needs_volume and mount.path == volumes.OUTPUTS
            ),
            *(replace(mount, read_only=not as_helper) for mount in upstream),
        ]

    def command(self, replica: Replica, host: str, first_host: str, *, as_sidecar: bool) -> list[str]:
        spec, may_come_late = self.gang.plan.spec, replica.name in self.gang.restarts or not self.gang.plan.is_lockstep
        # The platform's own start_timeout has more to say, so it comes first.
        timeout = MAX_SECONDS if queues.is_left_to_others(spec) else spec.termination.start_timeout + 60
        options = [f"folder={volumes.HELPER_FOLDER}", f"experiment={self.gang.attempt.experiment}"]
        options += [f"patience={timeout}", *(f"upstream={volumes.upstream_path(run)}" for run in self._fetched)]
        options += ["tunnel"] * self.has_tunnel + ["sidecar"] * as_sidecar
        if self.gang.code:
            options += [f"code={volumes.CODE}"]
        if self.gang.code and self.links:
            options += [f"links={json.dumps(self.links)}"]
        if self.has_inline_code:
            options += [f"snapshot={volumes.SNAPSHOT}/{volumes.CODE_ARCHIVE}"]
        if self.keeps_working_folder:
            options += [f"keep={json.dumps(exclusions(spec))}"] + ["on-volume"] * (not self.saves)
        if self.saves or self.keeps_working_folder:
            options += [f"outputs={volumes.OUTPUTS}", f"save-as={replica.name}"]
            options += ["restore"] * (self.gang.has_outputs or may_come_late) + self._gang_options(replica)
            if completion := completion_name(spec, replica):
                options += [f"completion={completion}"]
        if self.tracks:
            options += [f"spool={volumes.SPOOL}", f"track-as={replica.name}"]
        if self.reads_loggers:
            options += [f"loggers={volumes.OUTPUTS}", f"attempt={self.gang.attempt.number}"]
        if self.reads_loggers and self._size > 1 and not self.saves:
            options += [f"shared-with={role.name}" for role in spec.roles]
            options += ["takes-unclaimed"] * (replica == self.gang.plan.rank_0)
            options += ["outlives-peers"] * any(role.batch for role in spec.roles)
            options += [f"own-host={host.partition('.')[0]}"] * self._names_hosts_by_completion
        if self._size > 1 and not may_come_late and not self._retries_init:  # such a replica skips the barrier
            options += [f"me={host}", f"first={first_host}", f"size={self._size}"]
        return ["sh", f"{volumes.SCRIPTS}/helper.sh", *(f"--{option}" for option in options)]

    def _gang_options(self, replica: Replica) -> list[str]:
        if self._size == 1:
            return []
        master, rank_0 = self.gang.plan.replicas[0], self.gang.plan.rank_0
        return [f"replicas={self._size}"] + ["master"] * (replica == master) + ["rank-0"] * (replica == rank_0)

    @property
    def _retries_init(self) -> bool:
        """Whether an init container may fail and have its pod replaced, which would leave the others at the barrier."""
        pods = (role.template.pod for role in self.gang.plan.spec.roles if role.batch and role.template)
        return any(one.get("restartPolicy") != "Always" for pod in pods for one in pod.get("initContainers", []))

    @property
    def _names_hosts_by_completion(self) -> bool:
        """Whether the pods' host names are those of completions. On the host's network they are the nodes'."""
        roles = self.gang.plan.spec.roles
        is_on_nodes = any(role.template and role.template.pod.get("hostNetwork") for role in roles)
        return any(role.batch for role in roles) and not is_on_nodes

    @property
    def _fetched(self) -> list[UpstreamRun]:
        return [run for run in self.gang.distinct_upstream if not run.outputs.volume]

    @property
    def _size(self) -> int:
        return len(self.gang.plan.replicas)
