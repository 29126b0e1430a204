from datetime import UTC, datetime, timedelta

import pytest

from polyaxon.lifecycle.diagnosis import explain_exit, root_cause, with_hint
from polyaxon.lifecycle.state import JobReport, JobState
from polyaxon.lifecycle.statuses import Reason, Status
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


LEFT_OUT = {".env": "credentials", "data/": "ignored", "pics/*.jpg": "ignored", "src/lib/": "ignored", "corpus": "link"}


def hint_for(line):
    report = JobReport(Status.FAILED, Reason.ERROR, line, last_lines=["starting", line])
    return with_hint(report, LEFT_OUT).message.removeprefix(line.removesuffix(".")).removeprefix(".").lstrip()


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("FileNotFoundError: [Errno 2] No such file or directory: 'data/train.csv'", "data/"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'data'", "data/"),
        ("FileNotFoundError: Unable to find '/home/a/.polyaxon/run/x/1-1/code/data/a.json'", "data/"),
        ("FileNotFoundError: ./pics/cat 1.jpg not found.", "pics/*.jpg"),
        ("sh: 1: cd: can't cd to corpus", "corpus"),
        ("cat: .env: No such file or directory", ".env"),
        ("KeyError: 'OPENAI_API_KEY'", ".env"),
        ("ModuleNotFoundError: No module named 'lib'", "src/lib/"),
    ],
)
def test_a_failure_on_a_path_that_was_left_out_names_it(line, path):
    assert hint_for(line).startswith(f"{path} was not uploaded, since")


@pytest.mark.parametrize(
    "line",
    [
        "FileNotFoundError: [Errno 2] No such file or directory: '/data/train.csv'",
        "FileNotFoundError: [Errno 2] No such file or directory: 'metadata/data.csv'",
        "FileNotFoundError: [Errno 2] No such file or directory: 'pics/a.png'",
        "RuntimeError: the data was not found in the batch",
        "ValueError: data/train.csv has no header",
        "KeyError: 'loss'",
        "ModuleNotFoundError: No module named 'polyaxon_sdk'",
    ],
)
def test_other_failures_get_no_hint(line):
    assert hint_for(line) == ""
