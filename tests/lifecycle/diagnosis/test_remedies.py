"""CUDA's and NCCL's lines here have the words of their source, since no GPU was at hand to record them."""

import pytest

from polyaxon.formats.reader import DIALECTS
from polyaxon.lifecycle.diagnosis import ON_THIS_MACHINE, Remedies, explain_exit, lost_a_peer, with_hint
from polyaxon.lifecycle.state import JobReport, JobState
from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.spawners.plan import Duty
from tests.lifecycle.failures.replay import NOON

LEFT_OUT = {".env": "credentials", "data/": "ignored", "pics/*.jpg": "ignored", "src/lib/": "ignored", "corpus": "link"}


def hint_for(line):
    report = JobReport(Status.FAILED, Reason.ERROR, line, last_lines=["starting", line])
    return (
        with_hint(report, LEFT_OUT, Remedies()).message.removeprefix(line.removesuffix(".")).removeprefix(".").lstrip()
    )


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
    ],
)
def test_other_failures_get_no_hint(line):
    assert hint_for(line) == ""


FRAME = '[rank1]:   File "train.py", line 9, in <module>'
NCCL_TIMEOUT = [
    "[rank1]:[E101 12:00:00.000000000 ProcessGroupNCCL.cpp:616] [Rank 1] Watchdog caught collective operation timeout:"
    " WorkNCCL(SeqNum=3, OpType=ALLREDUCE, NumelIn=1, NumelOut=1, Timeout(ms)=600000) ran for 600027 milliseconds"
    " before timing out.",
    "terminate called after throwing an instance of 'c10::DistBackendError'",
    "  what():  [PG ID 0 Rank 1] Process group watchdog thread terminated with exception: [Rank 1] Watchdog caught"
    " collective operation timeout: WorkNCCL(SeqNum=3)",
    *(f"frame #{number}: <unknown function>" for number in range(60)),
    "[rank1]: polyaxon: was killed by signal 6",
]
NCCL_ERROR = [
    FRAME,
    f"[rank1]: torch.distributed.DistBackendError: NCCL error in: /{'long/' * 80}NCCLUtils.cpp:94, unhandled error",
    "[rank1]: Last error:",
]


def explained(*lines, remedies=None):
    report = explain_exit("w", JobReport(exit_code=1), [(NOON, line) for line in lines])
    return JobState("w", Duty.WORKER, with_hint(report, {}, remedies or Remedies()))


@pytest.mark.parametrize(
    "lines",
    [
        [FRAME, "[rank1]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 1 has a total"],
        [FRAME, "[rank1]: RuntimeError: CUDA error: out of memory", "[rank1]: CUDA kernel errors might be reported"],
        [FRAME, "[rank1]: RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"],
        [*NCCL_ERROR, "[rank1]: Cuda failure 2 'out of memory'"],
    ],
)
def test_a_full_gpu_is_the_ranks_own_failure_with_a_remedy(lines):
    job = explained(*lines)

    assert ". The GPU's memory is full: lower the batch size" in job.report.message
    assert not lost_a_peer(job)


def test_wandbs_demand_for_a_key_says_how_to_go_without_one():
    job = explained(FRAME, "wandb.errors.errors.UsageError: No API key configured. Use `wandb login` to log in.")

    assert job.report.message.endswith("its image's entrypoint a `command`, or the image's PYTHONPATH in its `env`")


def test_nccls_timeout_names_the_rank_that_waited_and_yields_to_any_other_cause():
    job = explained(*NCCL_TIMEOUT)

    assert job.report.message.startswith("w exited with code 1: rank 1 failed with [Rank 1] Watchdog caught")
    assert "before timing out. It waited for a rank that never made the same call" in job.report.message
    assert lost_a_peer(job)


@pytest.mark.parametrize(
    "lines",
    [
        ["RuntimeError: unable to write to file </torch_18_5_0>: No space left on device (28)"],
        ["RuntimeError: unable to allocate shared memory(shm) for file </torch_18_5_0>: No space left on device (28)"],
        [
            "ERROR: Unexpected bus error encountered in worker."
            " This might be caused by insufficient shared memory (shm).",
            "RuntimeError: DataLoader worker (pid(s) 18) exited unexpectedly",
        ],
        [*NCCL_ERROR, "[rank1]: Error while creating shared memory segment /dev/shm/nccl-cjY8K5 (size 10617216)"],
        ["dd: error writing '/dev/shm/cache': No space left on device"],
    ],
)
def test_a_full_dev_shm_is_the_ranks_own_failure_with_a_remedy(lines):
    job = explained(*lines)

    assert ". /dev/shm is full: raise environment.resources.shm_size" in job.report.message
    assert not lost_a_peer(job)


@pytest.mark.parametrize(
    ("remedies", "words"),
    [
        (Remedies(), "add a `pip install` to build.build_steps"),
        (ON_THIS_MACHINE, "install it in the environment that is active when you submit"),
        (DIALECTS["kubernetes"].advice.remedies, "use an image that has it;"),
        (DIALECTS["caliban"].advice.remedies, "list it in requirements.txt"),
        (DIALECTS["nni"].advice.remedies, "name an image that has it in dockerImage"),
    ],
)
def test_a_missing_module_is_to_be_installed_in_the_way_that_the_run_has(remedies, words):
    message = explained("ModuleNotFoundError: No module named 'timm'", remedies=remedies).report.message

    assert "No module named 'timm'. If timm is a package, " in message
    assert words in message


def test_a_missing_part_of_a_package_points_to_its_version():
    message = explained("ModuleNotFoundError: No module named 'torch._six'").report.message

    assert message.endswith("torch is there, but has no such part: check its version")


def test_a_killed_rank_points_to_memory():
    message = explained("[rank3]: polyaxon: was killed by signal 9").report.message

    assert message.endswith("SIGKILL. The kernel does that when memory runs short: raise environment.resources.memory")


@pytest.mark.parametrize(
    "earlier",
    ["warning: No module named 'apex'", "CUDA out of memory, so halving the batch", "low on /dev/shm: No space left"],
)
def test_trouble_that_the_script_survived_gets_no_remedy(earlier):
    assert explained(earlier, "KeyError: 'loss'").report.message == "w exited with code 1: KeyError: 'loss'"


@pytest.mark.parametrize(
    ("limit", "remedy"),
    [
        ("it used more than its ephemeral-storage limit of 10Mi", "raise environment.resources.ephemeral_storage"),
        ("its volume shm at /dev/shm held more than its sizeLimit of 10Mi", "raise environment.resources.shm_size"),
    ],
)
def test_a_disk_limit_is_to_be_raised_by_its_own_key(limit, remedy):
    report = JobReport(Status.FAILED, Reason.DISK_LIMIT_EXCEEDED, f"w was evicted: {limit}")

    assert remedy in with_hint(report, {}, Remedies()).message
