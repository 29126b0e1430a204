"""Sees to it that mpirun learns of a rank's failure. The other ranks would wait for that rank for ever."""

from __future__ import annotations

import atexit
import os
import sys

from . import exits

# Its input ends when the rank $1 does. The last field of the process $2's `stat` then has its status.
# MPICH stops other hosts' ranks only after a signal or an abort, so it is asked to abort. An exit is the rank's own if
# the parent $3 is MPICH's and no script's. If the rank had finished with MPI, the connection is closed by now.
# An abort can overtake the line before it, which is then lost. So MPICH is first made to answer a question.
# A rank that never used MPI says so on the input: nobody waits for it there, and its peers may be saving.
WATCHER = """
read -r said; { read -r stat </proc/$2/stat; } 2>/dev/null || exit
signal=$((${stat##* } & 127)) code=$((${stat##* } >> 8))
case $signal in 0 | 2 | 15) ;; *) echo "[rank$1]: polyaxon: was killed by signal $signal" >&2 ;; esac
{ read -r parent </proc/$3/comm; } 2>/dev/null
case $code:$parent in 0:* | 130:* | 143:*) ;; *pmi_proxy)
  echo "[rank$1]: polyaxon: exited with code $code" >&2
  [ -n "$said" ] || { echo cmd=get_maxes; read -r answer <&9; echo "cmd=abort exitcode=$code"; } 2>/dev/null >&9 ;;
esac
"""


def install(rank: str) -> None:
    if "PMI_FD" in os.environ and sys.platform == "linux":
        _start_watcher(rank)
    codes: list[int] = []
    exits.on_failure(lambda _, code: codes.append(code))
    atexit.register(_limit_the_last_wait, os.getpid(), codes)  # as the oldest handler, it runs last


def _limit_the_last_wait(process: int, codes: list[int]) -> None:
    """Ends a failed rank that stays in MPI_Finalize, where mpi4py waits for its peers once Python has gone."""
    if os.getpid() == process and "mpi4py.MPI" in sys.modules and (codes or isinstance(exits.uncaught(), Exception)):
        import signal

        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, exits.patience() if codes else exits.LEAST_PATIENCE)


def _start_watcher(rank: str) -> None:
    """Leaves a shell to report the signal that kills this rank, since MPICH names no rank and often no signal.

    The shell inherits the connection by whose end MPICH notices a death, so it has written before the clean-up begins.
    That kills each rank's whole process group, so the other ranks' shells write nothing.
    """
    try:
        output, held = os.pipe()
        process, parent, child = str(os.getpid()), str(os.getppid()), os.fork()
    except OSError:
        return
    if child == 0:
        try:
            if os.fork() == 0:  # so that the script has no child that it does not know of
                os.dup2(output, 0)
                os.dup2(int(os.environ["PMI_FD"]), 9)
                os.execv("/bin/sh", ["sh", "-c", WATCHER, "sh", rank, process, parent])
        finally:
            os._exit(0)
    os.close(output)
    os.waitpid(child, 0)
    unclosed = [held]  # a fork that outlives the rank must not keep the shell, and so mpirun, waiting
    os.register_at_fork(after_in_child=lambda: _close(unclosed))
    atexit.register(_say_if_unused, unclosed)


def _say_if_unused(files: list[int]) -> None:
    try:
        with open("/proc/self/maps", "rb") as libraries:  # noqa: PTH123
            if files and b"/libmpi" not in libraries.read():
                os.write(files[0], b"no MPI")
    except OSError:
        return


def _close(files: list[int]) -> None:
    try:
        os.close(files.pop())
    except (IndexError, OSError):
        return
