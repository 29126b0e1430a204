from datetime import UTC, datetime, timedelta

import pytest

from polyaxon.lifecycle.diagnosis import explain_exit, lost_a_peer, root_cause
from polyaxon.lifecycle.diagnosis.exits import LINES_READ
from polyaxon.lifecycle.state import JobReport, JobState
from polyaxon.spawners.plan import Duty

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def failed(name, *lines, code=1, printed=0, exited=9):
    tail = [(NOON + timedelta(seconds=printed), line) for line in lines]
    ended = JobReport(exit_code=code, node="n1", finished_at=NOON + timedelta(seconds=exited))
    return JobState(name, Duty.WORKER, explain_exit(name, ended, tail))


@pytest.mark.parametrize(
    ("lines", "code", "sentence"),
    [
        ([], 3, "w exited with code 3 on n1"),
        (["Error: exit status 3", "Error: the step failed"], 1, "w exited with code 1 on n1: Error: the step failed"),
        (
            ["Traceback:", "  raise KeyError(x)", "KeyError: 'lr'", "cleaning up"],
            1,
            "w exited with code 1 on n1: KeyError: 'lr'",
        ),
        (
            ["[rank2]: torch.OutOfMemoryError: CUDA"],
            1,
            "w exited with code 1 on n1: rank 2 raised torch.OutOfMemoryError: CUDA",
        ),
        (["[1,0]<stderr>:AssertionError"], 1, "w exited with code 1 on n1: rank 0 raised AssertionError"),
        (
            ["OSError: no data", "torch.elastic.ChildFailedError: ", "==="],
            1,
            "w exited with code 1 on n1: OSError: no data",
        ),
        (
            ["bash: trian: command not found", ""],
            127,
            "w exited with code 127 on n1; its last line was: bash: trian: command not found",
        ),
        (["ValueError: handled long ago"], 137, "w was killed by SIGKILL on n1"),
        (["ImportError: no apex", "1", "2", "NaN"], 1, "w exited with code 1 on n1; its last line was: NaN"),
        (
            ["[rank0]:   f()", "[rank0]: KeyError", "1", "2", "3"],
            1,
            "w exited with code 1 on n1: rank 0 raised KeyError",
        ),
        (
            ["[rank2]:   f()", "[rank2]: ValueError: empty", "terminate called without an active exception"],
            134,
            "w was killed by SIGABRT on n1, after rank 2 raised ValueError: empty",
        ),
        ([], 255, "w exited with code 255 on n1"),
    ],
)
def test_an_exit_is_explained_in_one_sentence(lines, code, sentence):
    assert failed("w", *lines, code=code).report.message == sentence


def test_the_first_to_print_its_error_is_blamed_not_the_first_to_exit():
    slow, quick = failed("slow", "KeyError", printed=1, exited=5), failed("quick", "OSError", printed=2, exited=3)

    assert root_cause([quick, slow]).culprit == "slow"


def test_one_that_aborts_after_its_exception_failed_when_it_printed_that():
    aborted = failed("aborted", "KeyError", code=134, printed=1, exited=5)

    assert root_cause([failed("other", "OSError", printed=2, exited=3), aborted]).culprit == "aborted"


@pytest.mark.parametrize(
    "symptom",
    [
        "ConnectionResetError: [Errno 104] Connection reset by peer",
        "RuntimeError: NCCL error: unhandled system error",
        "BrokenPipeError: [Errno 32] Broken pipe",
        "torch.distributed.DistBackendError: NCCL error: remote process exited or there was a network error",
        "tensorflow.python.framework.errors_impl.UnavailableError: Socket closed",
        "  what():  [gloo/transport/tcp/pair.cc:534] Read error",
        "ray.exceptions.NodeDiedError: Task failed due to the node (where this task was running) was dead",
        "jaxlib._jax.XlaRuntimeError: UNAVAILABLE: The following tasks are unhealthy (stopped sending heartbeats)",
    ],
)
def test_losing_a_peer_is_never_the_cause_when_there_is_another(symptom):
    assert root_cause([failed("peer", symptom, printed=0), failed("cause", code=139, exited=5)]).culprit == "cause"


CLOSED = "RuntimeError: [gloo/transport/tcp/pair.cc:553] Connection closed by peer"
DURING = ["", "During handling of the above exception, another exception occurred:", ""]


def raised(*exception, rank=None):
    lines = ["Traceback (most recent call last):", '  File "train.py", line 1, in <module>', "    main()", *exception]
    return tagged(lines, rank)


def tagged(lines, rank):
    return lines if rank is None else [f"[rank{rank}]: {line}" for line in lines]


def summary(rank, code):
    rule = "=" * 60
    return [
        f"E0101 api.py:1002] failed (exitcode: {code}) local_rank: {rank} (pid: 7) of binary: python",
        *raised("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: "),
        *(
            rule,
            "train.py FAILED",
            f"  rank      : {rank} (local_rank: {rank})",
            f"  exitcode  : {code} (pid: 7) ",
            rule,
        ),
    ]


CAUSES = {
    "no Error in its name": (raised("KeyboardInterrupt"), "KeyboardInterrupt"),
    "a name in lower case": (raised("socket.timeout: timed out"), "socket.timeout: timed out"),
    "a local class": (raised("main.<locals>.Diverged: at 7"), "main.<locals>.Diverged: at 7"),
    "several lines": (
        raised("RuntimeError: Error(s) in loading state_dict for Net:", '\tMissing key(s): "fc.bias".', "bye"),
        'RuntimeError: Error(s) in loading state_dict for Net: Missing key(s): "fc.bias".',
    ),
    "a chain": ([*raised("KeyError: 'a'"), *DURING, *raised("ValueError: b")], "ValueError: b"),
    "one that is ignored at exit": (
        [*raised("ValueError: a"), "Exception ignored in: <function f>", *raised("OSError: b")],
        "ValueError: a",
    ),
    "a DataLoader's worker": (
        raised(
            "OSError: Caught OSError in DataLoader worker process 0.",
            "Original " + raised()[0],
            "  f()",
            "OSError: torn",
            rank=1,
        ),
        "rank 1 raised OSError: torn",
    ),
    "lines of two ranks in turn": (
        [line for pair in zip(raised(CLOSED, rank=0), raised("Diverged: nan", rank=1), strict=True) for line in pair],
        "rank 1 raised Diverged: nan",
    ),
    "a peer's output within a traceback": (
        raised("step 7", "loss 0.3", "KeyError: 'x'", "a", "b", "c"),
        "KeyError: 'x'",
    ),
    "peers that write on for long": (
        [*raised("KeyError: 'x'", rank=1), *["step"] * 900, *raised(CLOSED, rank=0)],
        "rank 1 raised KeyError: 'x'",
    ),
    "a lost peer while it cleans up": (
        tagged([*raised("KeyError: 'x'"), *DURING, *raised(CLOSED, "more")], 1),
        "rank 1 raised KeyError: 'x'",
    ),
    "a restart by torchrun": (
        [*raised("KeyError: 'old'", rank=0), summary(0, 1)[0], *raised("KeyError: 'new'", rank=1), *summary(1, 1)],
        "rank 1 raised KeyError: 'new'",
    ),
    "a script that goes on after torchrun": (
        [*raised("KeyError: 'old'", rank=0), *summary(0, 1), *raised("OSError: no model")],
        "OSError: no model",
    ),
    "a rank's last line": (
        ["num_nodes is 3, but there are 2 replicas", *summary(1, 2)],
        "rank 1 exited with code 2; its last line was: num_nodes is 3, but there are 2 replicas",
    ),
    "a rank's sys.exit with a text": (
        ["[rank1]: polyaxon: exited with code 1, saying: no such model", "no such model", *summary(1, 1)],
        "rank 1 exited with code 1; its last line was: no such model",
    ),
    "Open MPI's first exit": (
        [
            "-" * 74,
            "mpirun detected that one or more processes",
            "  Process name: [[4711,1],5]",
            "  Exit code:    3",
            "-" * 74,
        ],
        "rank 5 exited with code 3",
    ),
    "a torchrun that ends before its summary": (
        [*raised(CLOSED, rank=2), summary(1, -9)[0]],
        "local rank 1 was killed by SIGKILL",
    ),
    "a rule of the script's own": (["-" * 74, *raised("KeyError: 'x'"), "-" * 74], "KeyError: 'x'"),
}


@pytest.mark.parametrize(("lines", "cause"), CAUSES.values(), ids=CAUSES)
def test_the_cause_is_found_despite(lines, cause):
    job = failed("w", *lines)

    assert job.report.message == f"w exited with code 1 on n1: {cause}"
    assert not lost_a_peer(job)


SYMPTOMS = {
    "an exception that was handled": [*raised("ImportError: no apex"), *raised(CLOSED, rank=0), *summary(0, 1)],
    "a wrapper": tagged([*raised(CLOSED), *DURING, *raised("TrainingFailed: step 7")], 0),
    "an exit from a handler": [f"[rank0]: polyaxon: exited with code 1, after {CLOSED}", *summary(0, 1)],
    "an abort": [f"  what():  {CLOSED}", "[rank0]: polyaxon: was killed by signal 6", *summary(0, -6)],
    "a sibling that the launcher kills": [
        *raised(CLOSED, rank=0),
        "W0101 api.py:1028] Sending process 8 closing signal SIGTERM",
        "[rank1]: polyaxon: was killed by signal 9",
        *summary(0, 1),
    ],
    "a long message": raised(f"RuntimeError: {'x' * 600} Connection reset by peer"),
}


@pytest.mark.parametrize("lines", SYMPTOMS.values(), ids=SYMPTOMS)
def test_a_lost_peer_is_recognised_despite(lines):
    assert lost_a_peer(failed("w", *lines))


def test_an_exception_far_above_the_end_was_handled():
    job = failed("w", *raised("KeyError: 'x'"), *["step"] * 60, "giving up")

    assert job.report.message == "w exited with code 1 on n1; its last line was: giving up"


@pytest.mark.parametrize(
    "unit",
    [
        *(
            "[",
            "[rank0]: ",
            "[1,",
            "[a] ",
            "a.",
            "Error",
            " ",
            "=",
            "\x1b[",
            "rank      : 1 (local_rank: ",
            "on rank 1 ",
        ),
        *(
            "process rank 1 with noticed that process rank ",
            "MPI_ABORT was invoked on rank 1 ",
            "/dev/shm",
            "-" * 74 + "\n",
        ),
        *("[rank1]: KeyError: x\n[rank1]: y\n", "[rank1]: polyaxon: was killed by signal 6\n", "  f()\nKeyError:\n"),
        "  rank : 1 (local_rank: 1)\n  exitcode : 1 (pid: 1)\n  f()\nKeyError\n",
    ],
)
def test_a_log_that_would_make_a_careless_pattern_backtrack_gives_a_short_sentence(unit):
    """A tenth of the lines that are read, each as long as is kept, or all of them if they are short."""
    lines = (
        (unit * LINES_READ).split("\n")[:LINES_READ] if "\n" in unit else [(unit * 1000)[:1000]] * (LINES_READ // 10)
    )

    assert len(failed("w", *lines).report.message) < 600


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["[train.py:33] giving up", "=" * 40], "[train.py:33] giving up"),
        (
            ["go", "-" * 74, "mpirun was unable to find", "the specified executable file", "-" * 74],
            "mpirun was unable to find the specified executable file",
        ),
        (
            ["go", "[proxy:0@n1] execvp error on file trian", "[mpiexec@n1] main: process manager error"],
            "[proxy:0@n1] execvp error on file trian",
        ),
    ],
)
def test_without_an_error_the_last_words_that_say_something_are_quoted(lines, words):
    assert failed("w", *lines).report.message == f"w exited with code 1 on n1; its last line was: {words}"
