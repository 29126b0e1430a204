import pytest

from tests.examples.running import EXAMPLES, run_with_code
from tests.support.batches import job_spec, jobset, replicated
from tests.support.manifests import manifest

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]


def test_a_jobset_prepares_every_shard_and_then_trains_on_them(platform, framework_path):
    run = run_with_code(platform, EXAMPLES / "jobset/jobset.yaml", "jobset", framework_path("pytorch"))

    accuracy, samples = run.last_report()
    assert [run.log.count(f"wrote shard-{index}.json") for index in range(4)] == [1, 1, 1, 1]
    assert run.with_equal_weights() == ["rank 0", "rank 1"]
    assert samples == 2000
    assert accuracy > 90


def test_jax_sets_itself_up_without_a_job_object(platform, framework_path, tmp_path):
    main = {"image": "nvcr.io/nvidia/jax:25.10-py3", "command": ["python", "train.py"]}
    file = tmp_path / "jax.yaml"
    file.write_text(
        manifest(jobset(replicated("workers", job_spec(main, completions=2, parallelism=2, backoffLimit=0))))
    )

    run = run_with_code(platform, file, "jax", framework_path("jax"))

    assert run.with_equal_weights() == ["rank 0", "rank 1"]
    assert run.last_report()[1] == 2400
