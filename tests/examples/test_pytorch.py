import pytest

from tests.examples.running import run_to_success

pytestmark = pytest.mark.frameworks


@pytest.mark.parametrize("file", ["polyaxonfile.yaml", pytest.param("torchrun.yaml", marks=pytest.mark.extended)])
def test_three_ranks_train_one_model(platform, framework_path, file):
    run = run_to_success(platform, f"pytorch/{file}", path=framework_path("pytorch"))

    accuracy, samples = run.last_report()
    assert run.each_jobs("status") == dict.fromkeys(["master-0", "worker-0", "worker-1"], "succeeded")
    assert run.with_equal_weights() == ["rank 0", "rank 1", "rank 2"]
    assert samples == 3000
    assert accuracy > 90
