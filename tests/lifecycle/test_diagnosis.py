from datetime import UTC, datetime, timedelta

import pytest

from polyaxon.lifecycle.diagnosis import explain_exit, root_cause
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
        (
            ["Traceback:", "  raise KeyError(x)", "KeyError: 'lr'", "cleaning up"],
            1,
            "w exited with code 1 on n1: KeyError: 'lr'",
        ),
        (["[rank2]: torch.OutOfMemoryError: CUDA"], 1, "w exited with code 1 on n1: torch.OutOfMemoryError: CUDA"),
        (["[1,0]<stderr>:AssertionError"], 1, "w exited with code 1 on n1: AssertionError"),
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
        (["[rank0]:   f()", "[rank0]: KeyError", "1", "2", "3"], 1, "w exited with code 1 on n1: KeyError"),
        (
            ["[rank2]:   f()", "[rank2]: ValueError: empty", "terminate called without an active exception"],
            134,
            "w was killed by SIGABRT on n1, after ValueError: empty",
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
    ],
)
def test_losing_a_peer_is_never_the_cause_when_there_is_another(symptom):
    assert root_cause([failed("peer", symptom, printed=0), failed("cause", code=139, exited=5)]).culprit == "cause"
