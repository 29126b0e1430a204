"""The backend that runs each replica as a process of this machine, under a supervisor."""

import asyncio
import os
import shutil
import socket
import tarfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from polyaxon.admission.placement import Demand
from polyaxon.agent.files.disk_full import disk_full_reason
from polyaxon.agent.files.tree import remove_tree
from polyaxon.agent.startup.polyaxon_hooks.provenance import record_machine
from polyaxon.backends import command
from polyaxon.backends.base import (
    Attempt,
    ClusterSnapshot,
    Gang,
    Listener,
    Outputs,
    Rejected,
    Review,
    Sample,
    Unavailable,
    UpstreamRun,
    job_in,
)
from polyaxon.backends.local import listeners, machine, metric_folder, mirror, processes
from polyaxon.backends.local.environment import base_environment, read_variables
from polyaxon.backends.local.init import JobInit
from polyaxon.backends.local.job_folder import MARKER, JobFolder
from polyaxon.backends.local.kept_folder import KeptFolder, kept_folders
from polyaxon.backends.local.mirror import UploadRequest
from polyaxon.backends.local.names import LocalNames
from polyaxon.backends.local.reports import report_on, with_loss
from polyaxon.backends.local.review import review_of
from polyaxon.backends.local.supervisor import JobConfig
from polyaxon.backends.local.templates import LocalTemplate
from polyaxon.backends.local.workspace import SET_ASIDE, OwnFolder, Workspace, has_own_folders
from polyaxon.lifecycle.state import JobReport
from polyaxon.spawners.batches import completion_name
from polyaxon.spawners.plan import LaunchTarget, Plan, Replica
from polyaxon.spec.secret_variables import secret_values
from polyaxon.spec.service import Service
from polyaxon.storage.layout import Storage
from polyaxon.storage.logs import files

LOOK_FOR_ABANDONED_EVERY = 2


@dataclass(frozen=True)
class LocalBackend:
    root: Path
    storage: Storage
    api_url: str | None = None
    location = "this machine"

    def review(self, gang: Gang) -> Review:
        return review_of(gang, self.api_url)

    def path_of(self, run: UpstreamRun) -> str:
        return str(self._folder(run.outputs))

    def cluster_snapshot(self, *, with_pods: bool) -> ClusterSnapshot:
        return machine.cluster_snapshot()

    def demands(self, plan: Plan) -> list[Demand]:
        return machine.demands(plan)

    def start(self, gang: Gang, jobs: Collection[str]) -> None:
        workspace = self._workspace(gang.attempt)
        folders = {job: self._job_folder(gang, job) for job in jobs}
        try:
            if not workspace.is_prepared:  # later, it would bring back what the first jobs have removed
                self._prepare_outputs(gang)
            workspace.prepare(gang.plan, gang.code)
            gang.confirm_lease()
            self.storage.begin_logs(*gang.attempt)
            self._prepare_working_folders(gang, jobs)
            if self.storage.bucket:
                UploadRequest(workspace, mirror.LOG).create()
                if not gang.outputs.volume:
                    UploadRequest(workspace, mirror.OUTPUTS).create(gang.outputs.key)
            for predecessor in gang.predecessors(jobs):
                remove_tree(workspace.job(predecessor).path)
            for job, folder in folders.items():
                folder.spool.mkdir(parents=True, exist_ok=True)
                record_machine(str(folder.spool))
                self.storage.job_log(*gang.attempt, gang.incarnation(job)).open("ab").close()  # fails on a full disk
            gang.confirm_lease()  # so the folders were not made anew after another worker removed them
            for replica in gang.replicas(jobs):
                context = self._job_context(gang, replica)
                metrics = metric_folder.MetricFolder(gang, replica, folders[replica.name].path)
                init = JobInit(metrics.gang, replica.role, folders[replica.name].path)
                config = init.before(self._job_config(init.gang, replica, context), context)
                processes.spawn(workspace, folders[replica.name], metrics.read_by(config))
        except ConnectionError as error:
            raise Unavailable(str(error)) from error
        except (OSError, tarfile.TarError) as error:
            if disk_full := disk_full_reason(error, self.root):
                raise Unavailable(disk_full) from error
            raise Rejected(f"this machine could not start the jobs: {error}") from error
        if unstarted := [job for job in jobs if not report_on(job, gang, workspace, self.storage)]:
            words = (folders[unstarted[0]].path / "supervisor.log").read_text(errors="replace")
            raise Rejected(
                f"the supervisor of {unstarted[0]} did not start: {words[-500:] or 'see the log of the server'}"
            )

    def observe(self, gang: Gang) -> dict[str, JobReport]:
        workspace = self._workspace(gang.attempt)
        jobs = set(map(job_in, workspace.jobs()))
        reports = {job: report for job in jobs if (report := report_on(job, gang, workspace, self.storage))}
        # After the reports, so that the last job's end is never seen before the files are kept.
        for folder in kept_folders(workspace):
            with self._unavailable_on_disk_error():
                folder.finish()
            if loss := folder.loss:
                losers = reports.keys() & map(job_in, folder.workspace.jobs())
                reports |= {job: with_loss(job, reports[job], loss) for job in losers}
        return reports

    def spools(self, attempt: Attempt | None = None) -> dict[tuple[Attempt, str], Path]:
        return {
            (found, job_in(job)): folder.spool
            for found in ([attempt] if attempt else self.inventory())
            for job, folder in self._workspace(found).jobs().items()
        }

    def last_output(self, gang: Gang) -> datetime | None:
        # After a restart of the server, the spools are ahead of the database.
        tracked = filter(None, (folder.last_tracked() for folder in self._workspace(gang.attempt).jobs().values()))
        times = [datetime.fromtimestamp(time, UTC) for time in tracked]
        return max(filter(None, [files.last_written(self.storage.attempt_logs(*gang.attempt)), *times]), default=None)

    def terminate(self, gang: Gang, jobs: Collection[str]) -> None:
        for job in jobs:
            processes.ask_to_stop(self._job_folder(gang, job))

    def keep(self, gang: Gang, jobs: Collection[str]) -> None:
        folder = KeptFolder(self._workspace(gang.attempt))
        # A template asks to keep pods, by default for good. After a loss, the message says where the folder is.
        if folder.loss or any(role.template for role in gang.plan.spec.roles):
            self.remove(gang.attempt)
        with self._unavailable_on_disk_error():
            folder.close()

    def remove(self, attempt: Attempt) -> bool:
        workspace = self._workspace(attempt)
        workspace.close()
        unfinished = [folder for folder in workspace.jobs().values() if "exit_code" not in folder.read()]
        alive = [folder for folder in unfinished if folder.is_supervised() or processes.kill_unsupervised(folder)]
        for folder in alive:
            processes.ask_to_stop(folder)
        kept = kept_folders(workspace)
        with self._unavailable_on_disk_error():
            if alive or sum(folder.close() for folder in kept):  # a warning is to be read before the spool goes
                return False
            if any(folder.loss for folder in kept):
                workspace.set_aside()
        workspace.delete()
        return True

    def remove_set_aside(self, experiment: int) -> None:
        for path in (self.root / SET_ASIDE).glob(f"{experiment}-*"):
            remove_tree(path)

    def inventory(self) -> set[Attempt]:
        return {Attempt(*map(int, path.name.split("-"))) for path in self.root.glob("[0-9]*-[0-9]*")}

    def steady_jobs(self) -> set[tuple[Attempt, str]]:
        return set()  # they are few, and observing them costs no call

    def sample_use(self) -> list[Sample]:
        return [
            Sample(attempt, job_in(job), time.time(), *use)
            for attempt in self.inventory()
            for job, folder in self._workspace(attempt).jobs().items()
            if (use := processes.measure(folder))
        ]

    async def connect(self, attempt: Attempt, job: str, service: Service | None = None) -> socket.socket:
        try:
            address = (workspace := self._workspace(attempt)).addresses()[job]
            if service:
                return await asyncio.to_thread(listeners.connect, workspace.job(job), service.port or address.port)
            return await asyncio.to_thread(socket.create_connection, (address.host, address.port), 5)
        except OSError as error:
            raise Unavailable(f"{job} does not answer: {error}") from error

    async def watch(self, listener: Listener) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        if not self._wake_pipe.exists():
            os.mkfifo(self._wake_pipe, 0o600)
        wakeups, mirrors = asyncio.StreamReader(), mirror.Mirrors(self.storage, listener)
        # Opened for writing too, or it would reach its end whenever no supervisor has it open.
        with self._wake_pipe.open("r+b", buffering=0) as pipe:
            await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(wakeups), pipe)
            for attempt in self.inventory():
                listener.changed(attempt.experiment)
            while True:
                try:
                    woken = int(await asyncio.wait_for(wakeups.readline(), LOOK_FOR_ABANDONED_EVERY))
                    listener.changed(woken)
                except TimeoutError:
                    woken = 0
                    self._report_abandoned(listener)
                if self.storage.bucket:
                    mirrors.update({attempt: self._workspace(attempt) for attempt in self.inventory()}, woken)

    def _report_abandoned(self, listener: Listener) -> None:
        """Reports the attempts in which a supervisor was killed, since that one cannot wake the monitor."""
        for attempt in self.inventory():
            if any(folder.is_abandoned() for folder in self._workspace(attempt).jobs().values()):
                listener.changed(attempt.experiment)

    @contextmanager
    def _unavailable_on_disk_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(disk_full_reason(error, self.root) or str(error)) from error

    def _links(self, gang: Gang) -> dict[str, str]:
        return gang.attachments.link_targets(lambda volume: volume.folder)

    def _folder(self, outputs: Outputs) -> Path:
        if outputs.volume:
            return Path(str(outputs.volume.folder), outputs.folder)
        return self.storage.working_outputs(outputs.key).path

    def _prepare_outputs(self, gang: Gang) -> None:
        for outputs in [gang.outputs, *(run.outputs for run in gang.upstream)]:
            self._folder(outputs).mkdir(parents=True, exist_ok=True)
            if not outputs.volume:
                mirror.restore(self.storage, outputs.key, gang.confirm_lease)

    def _prepare_working_folders(self, gang: Gang, jobs: Collection[str]) -> None:
        workspace, spec = self._workspace(gang.attempt), gang.plan.spec
        logs, exclude = self.storage.attempt_logs(*gang.attempt), command.exclusions(spec)
        settings = self._folder(gang.outputs), logs, exclude, self._links(gang)
        if has_own_folders(gang.plan):
            for predecessor in gang.predecessors(jobs):
                (kept := KeptFolder(OwnFolder(workspace, predecessor))).close()
                if not kept.loss:
                    kept.workspace.delete()
            for replica in gang.replicas(jobs):
                (own := OwnFolder(workspace, gang.incarnation(replica.name))).unpack(gang.code)
                KeptFolder(own).restore(*settings, completion_name(spec, replica))
        elif spec.kind.traits.keeps_working_folder:
            KeptFolder(workspace).restore(*settings)

    def _working_folder(self, gang: Gang, replica: Replica) -> Path:
        workspace = self._workspace(gang.attempt)
        return (OwnFolder(workspace, gang.incarnation(replica.name)) if has_own_folders(gang.plan) else workspace).code

    def _job_context(self, gang: Gang, replica: Replica) -> command.JobContext:
        workspace = self._workspace(gang.attempt)
        cluster = gang.plan.by_role(workspace.addresses().values())
        code = str(self._working_folder(gang, replica)) if gang.code else None
        outputs, scripts = str(self._folder(gang.outputs)), str(command.SCRIPTS)
        target = LaunchTarget(
            cluster,
            outputs,
            scripts,
            one_machine=True,
            code_path=code,
            links=self._links(gang),
            scratch_path=str(workspace.scratch),
        )
        return command.JobContext(
            target,
            lambda volume: volume.folder,
            self.path_of,
            self.api_url,
            str(workspace.library),
            lambda replica: str(self._job_folder(gang, replica.name).spool),
            redirects_imports=gang.live_code is not None,
        )

    @property
    def _wake_pipe(self) -> Path:
        return self.root / "doorbell"

    def _workspace(self, attempt: Attempt) -> Workspace:
        return Workspace(self.root / f"{attempt.experiment}-{attempt.number}")

    def _job_folder(self, gang: Gang, job: str) -> JobFolder:
        return self._workspace(gang.attempt).job(gang.incarnation(job))

    def _job_config(self, gang: Gang, replica: Replica, context: command.JobContext) -> JobConfig:
        code = self._working_folder(gang, replica)
        folder, launch = str(self._job_folder(gang, replica.name).path), command.prepare(gang, replica, context)
        env = base_environment(gang, code)
        hidden = [*gang.hidden, *secret_values(env), *read_variables(gang.attachments.secrets).values()]
        env |= read_variables(gang.attachments.variables)
        gpus = ",".join(gang.admission.gpus.get(replica.name, []))
        shell, arguments, cwd = shutil.which("bash") or "/bin/sh", list[str](), None
        own = {**launch.env, **gang.secrets, "CUDA_VISIBLE_DEVICES": gpus, MARKER: folder}
        own["POLYAXON_GRACE_PERIOD"] = f"{gang.plan.spec.termination.grace_period:.0f}"
        if has_peers := len(gang.plan.replicas) > 1:
            own["POLYAXON_SHARES_FOLDERS"] = "1"
        if template := gang.plan.spec.role(replica.role).template:
            root = JobInit(gang, replica.role, Path(folder)).root if gang.plan.spec.objects.config_maps else folder
            local = LocalTemplate(template, replica, LocalNames(gang.plan))
            arguments, own, cwd = local.prepare(own, Path(root, ".mounts"))
        return JobConfig(
            argv=[shell, "-c", launch.command, shell, *arguments],
            env=env | own,
            cwd=cwd or str(code),
            folder=folder,
            log=str(self.storage.job_log(*gang.attempt, gang.incarnation(replica.name))),
            grace_period=gang.plan.spec.termination.grace_period,
            wake_pipe=str(self._wake_pipe),
            experiment=gang.attempt.experiment,
            hidden=hidden,
            outputs=str(self._folder(gang.outputs)) if gang.plan.spec.kind.traits.has_loggers else None,
            attempt=gang.attempt.number,
            replica=replica.name,
            is_first=replica == gang.plan.rank_0,
            has_peers=has_peers,
            has_own_folder=has_own_folders(gang.plan),
        )
