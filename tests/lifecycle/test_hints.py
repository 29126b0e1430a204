import pytest

from polyaxon.lifecycle.diagnosis import with_hint
from polyaxon.lifecycle.state import JobReport
from polyaxon.lifecycle.statuses import Reason, Status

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
