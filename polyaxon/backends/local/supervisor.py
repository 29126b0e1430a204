"""Runs one job: stores its log, ends all its processes, records its exit and wakes the monitor."""

import contextlib
import ctypes
import errno
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import psutil

from polyaxon import agent
from polyaxon.agent.files.disk_full import DISK_FULL_ERRNOS, disk_full_reason
from polyaxon.agent.loggers.following import LogFollower
from polyaxon.agent.loggers.ledger import Ledger
from polyaxon.agent.loggers.sharing import is_from_local_job
from polyaxon.agent.startup.polyaxon_hooks.media_files import MediaFiles
from polyaxon.backends.local import job_folder
from polyaxon.backends.local.exposure import ExposureCheck
from polyaxon.backends.local.job_folder import JobFolder
from polyaxon.storage.logs import records
from polyaxon.storage.logs.masking import Mask, maskable_values

PR_SET_CHILD_SUBREAPER = 36
SHOW_UNFINISHED_LINE_AFTER = 0.5
LEFTOVERS_GRACE = 2
CHECK_EVERY = 0.05
DISK_FULL_RETRY_AFTER = 0.5
STOP_SCRIPT = Path(agent.__file__).with_name("stop.sh")
STOP_SIGNALS = {signal.SIGTERM, signal.SIGHUP, signal.SIGINT}


@dataclass(frozen=True)
class JobConfig:
    argv: list[str]
    env: dict[str, str]
    cwd: str
    folder: str
    log: str
    grace_period: float
    wake_pipe: str
    experiment: int
    hidden: list[str]
    """Values to keep out of the log."""
    outputs: str | None = None
    """If given, the loggers' files here and in `cwd` are read."""
    attempt: int = 1
    replica: str = ""
    is_first: bool = True
    has_peers: bool = False
    has_own_folder: bool = False
    """Whether it is a Job's completion: no peer writes in `cwd`, and any may end first."""
    metric_file: dict[str, Any] | None = None
    """The arguments of a MetricFile, which is read with the loggers' files."""


def supervise(server: socket.socket, lock: int) -> None:
    """Reads a JobConfig from the server and runs the job. It hangs up once that is on record, and holds `lock`."""
    signals = _signals_as_bytes(*STOP_SIGNALS, signal.SIGCHLD)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)  # a server started with `&` ignores it, and stop.sh reads that
    with server, server.makefile("rb") as received:
        config = JobConfig(**json.load(received))
        folder = JobFolder(Path(config.folder))
        try:
            folder.record(pid=os.getpid(), started_at=time.time())
        except OSError as error:
            os.close(lock)  # or the job would be taken to be starting
            server.sendall(bytes([error.errno or errno.EIO]))
            return

    folder.start_heartbeat(on_waking=partial(_wake_monitor, config))
    try:
        with Path(config.log).open("ab", buffering=0) as log, _following_loggers(config, folder):
            log_writer = LogWriter(log, Mask(maskable_values(map(os.fsencode, config.hidden))), folder.warn)
            job = Job(config, log_writer, signals)
            job.run()
            ending = partial(folder.record, exit_code=job.exit_code, stopped=job.stopped, finished_at=time.time())
            if job.refusal:
                ending = partial(ending, error=job.refusal)
        _retry_while_disk_full(log_writer.report_loss)
    except OSError as error:
        ending = partial(folder.record, error=str(error), finished_at=time.time())
    _retry_while_disk_full(ending)  # without it the job would count as lost, and run again
    _wake_monitor(config)


@contextlib.contextmanager
def _following_loggers(config: JobConfig, folder: JobFolder) -> Iterator[None]:
    """Reads the loggers' files on a thread. It leaves only when all is in the spool, so before the job's end shows."""
    if not config.outputs:
        yield
        return
    media = MediaFiles(config.outputs, config.experiment, config.attempt, config.replica)

    def is_own(path: str) -> bool:
        is_private = not config.has_peers or (config.has_own_folder and path.startswith(f"{config.cwd}/"))
        return is_private or is_from_local_job(path, folder.path, is_first=config.is_first)

    ledger = Ledger(config.experiment, config.attempt) if config.has_peers and config.has_own_folder else None
    follower = LogFollower(str(folder.spool), config.outputs, config.cwd, media, is_own, config.metric_file, ledger)
    has_ended = threading.Event()
    thread = threading.Thread(target=follower.follow, args=(has_ended,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def _wake_monitor(config: JobConfig) -> None:
    with (
        contextlib.suppress(OSError),  # no monitor listens now; it will look when it is back
        os.fdopen(os.open(config.wake_pipe, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as wake_pipe,
    ):
        wake_pipe.write(b"%d\n" % config.experiment)


class LogWriter:
    """Turns a job's output into log records."""

    def __init__(self, log: BinaryIO, mask: Mask, warn: Callable[[str], None]) -> None:
        self._log, self._mask, self._warn = log, mask, warn
        self._lost_bytes = 0
        self._why_lost = self._reported = ""
        self._unfinished = b""
        self._line_is_open = False
        self.flush_at: float | None = None

    def add(self, output: bytes) -> None:
        stamp = records.stamp_now()
        *lines, rest = (self._unfinished + output).split(b"\n")
        pieces, self._unfinished = records.split_pieces(stamp, rest)
        self._write([record for line in lines for record in records.split_line(stamp, line)] + pieces)
        if lines or self.flush_at is None:
            self.flush_at = time.monotonic() + SHOW_UNFINISHED_LINE_AFTER if self._unfinished else None

    def flush(self) -> None:
        """Writes the unfinished line, so that a progress bar can be seen before its line ends."""
        certain = len(self._unfinished) - self._mask.undecided(self._unfinished)  # or the mask would hold all back
        if piece := records.whole_characters(self._unfinished[:certain]):
            self._write([records.Record(records.stamp_now(), records.PIECE, piece)])
        self._unfinished, self.flush_at = self._unfinished[len(piece) :], None

    def close(self) -> None:
        if self._unfinished or self._line_is_open:
            self.add(b"\n")
        if self._lost_bytes:
            self._store([])

    def report_loss(self) -> None:
        """Reports lost log lines to the history, since the disk may never take the note in the log itself."""
        if self._why_lost != self._reported:
            self._warn(f"some of its log was lost: {self._why_lost}")
            self._reported = self._why_lost

    def _write(self, batch: list[records.Record]) -> None:
        if not batch:
            return
        self._line_is_open = batch[-1].flag == records.PIECE
        self._store(self._mask.apply(batch))

    def _store(self, batch: list[records.Record]) -> None:
        """Appends records, all or none. A full disk costs log lines, not the training."""
        gap = f"{self._lost_bytes:,} bytes of this log were lost here: {self._why_lost}"
        notes = [records.note(gap, batch[0].stamp if batch else None)] if self._lost_bytes else []
        data, size = b"".join(map(bytes, notes + batch)), self._log.tell()
        try:
            while data:
                data = data[self._log.write(data) :]
            self._lost_bytes = 0
        except OSError as error:
            self._lost_bytes += sum(len(record.text) + (record.flag == records.LINE) for record in batch)
            self._why_lost = disk_full_reason(error, Path(self._log.name).parent) or str(error)
            with contextlib.suppress(OSError):
                self._log.seek(size)
                self._log.truncate(size)
                os.utime(self._log.fileno())  # or the job would count as stalled
        with contextlib.suppress(OSError):
            self.report_loss()


class Job:
    def __init__(self, config: JobConfig, log_writer: LogWriter, signals: int) -> None:
        self._config, self._log_writer, self._signals = config, log_writer, signals
        self._kill_at: float | None = None
        self.exit_code: int | None = None
        self.stopped = False
        self.refusal = ""
        is_private = config.env.get("POLYAXON_PRIVATE_PORT") and config.env.get("POLYAXON_SERVICE_PORT", "").isdecimal()
        self._exposure = ExposureCheck(int(config.env["POLYAXON_SERVICE_PORT"])) if is_private else None
        if sys.platform == "linux":  # orphans become our children, so that not even a daemon gets away
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        job_folder.mark_this_process(config.folder)
        self._stopper: subprocess.Popen[bytes] | None = None
        self._output, job_end = os.pipe()
        os.set_blocking(self._output, False)
        self._process = subprocess.Popen(
            config.argv,
            env=config.env,
            cwd=config.cwd,
            stdin=subprocess.DEVNULL,
            stdout=job_end,
            stderr=job_end,
            process_group=0,
        )

    def run(self) -> None:
        while self._reap():
            if self._exposure and self._kill_at is None and (problem := self._exposure.problem()):
                self.refusal, self._kill_at = problem, time.monotonic()
            if self._kill_at is None and self.stopped:
                self._kill_at = time.monotonic() + self._config.grace_period
                self._stopper = subprocess.Popen(["/bin/sh", STOP_SCRIPT, str(os.getpid())])
            if self._kill_at is None and self.exit_code is not None:
                self._kill_at = time.monotonic() + min(LEFTOVERS_GRACE, self._config.grace_period)
                self._signal_all(signal.SIGTERM)
            if self._kill_at is not None and time.monotonic() >= self._kill_at:
                self._signal_all(signal.SIGKILL)
            self._wait_for_event()
        with contextlib.suppress(OSError):  # where there is no subreaper, orphans are still in the group
            os.killpg(self._process.pid, signal.SIGKILL)
        while self._copy_output():
            pass
        self._log_writer.close()

    def _wait_for_event(self) -> None:
        flush_at = self._log_writer.flush_at
        timeout = CHECK_EVERY if flush_at or self._kill_at else None
        if timeout is None and self._exposure:
            timeout = self._exposure.seconds_until_due()
        ready, _, _ = select.select([self._output, self._signals], [], [], timeout)
        if self._output in ready:
            self._copy_output()
        if flush_at and time.monotonic() >= flush_at == self._log_writer.flush_at:
            self._log_writer.flush()
        if self._signals in ready:
            self._read_signals()

    def _read_signals(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if STOP_SIGNALS.intersection(os.read(self._signals, 4096)) and self.exit_code is None:
                self.stopped = True

    def _copy_output(self) -> bool:
        try:
            self._log_writer.add(os.read(self._output, 1 << 16))
        except BlockingIOError:
            return False
        return True

    def _reap(self) -> bool:
        """Collects the children that have ended, and says whether any are left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._process.pid:
                    if not self.stopped:  # a shutdown signals the job too, which may be the quicker
                        self._read_signals()
                    code = self._process.returncode = os.waitstatus_to_exitcode(ended[1])
                    self.exit_code = code if code >= 0 else 128 - code
        except ChildProcessError:
            return False
        return True

    def _signal_all(self, number: signal.Signals) -> None:
        descendants = psutil.Process().children(recursive=True)
        with contextlib.suppress(OSError):
            os.killpg(self._process.pid, number)
        for process in descendants:
            with contextlib.suppress(OSError, psutil.Error):
                if os.getpgid(process.pid) != self._process.pid:
                    process.send_signal(number)


def _retry_while_disk_full(write: Callable[[], None]) -> None:
    while True:
        try:
            return write()
        except OSError as error:
            if error.errno not in DISK_FULL_ERRNOS:
                raise
        time.sleep(DISK_FULL_RETRY_AFTER)


def _signals_as_bytes(*numbers: signal.Signals) -> int:
    """Returns a pipe that `select` can wait on, which gets the signal's number as one byte for each signal."""
    read_end, write_end = os.pipe()
    os.set_blocking(read_end, False)
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    for number in numbers:
        signal.signal(number, lambda *_: None)
    return read_end
