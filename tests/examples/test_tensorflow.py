import pytest

from tests.examples.running import run_to_success

pytestmark = pytest.mark.frameworks


def test_the_parameter_server_holds_the_weights_and_is_stopped_not_failed(platform, framework_path):
    run = run_to_success(platform, "tensorflow/polyaxonfile.yaml", path=framework_path("tensorflow"))

    assert run.each_jobs("status") == {"master-0": "succeeded", "worker-0": "stopped", "ps-0": "stopped"}
    assert "the weights are on /job:ps/replica:0/task:0" in run.log
    assert run.last_report() == (pytest.approx(99.4, abs=0.2), 3000)


@pytest.mark.extended
def test_mirrored_replicas_train_one_model(platform, framework_path):
    run = run_to_success(platform, "tensorflow/mirrored.yaml", path=framework_path("tensorflow"))

    assert run.each_jobs("status") == {"master-0": "succeeded", "worker-0": "succeeded"}
    assert run.with_equal_weights() == ["chief 0", "worker 0"]
    assert run.last_report() == (pytest.approx(99.4, abs=0.2), 3000)
