import pytest

from tests.examples.running import EXAMPLES, run_with_code

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]


def test_an_indexed_job_trains_one_model_through_its_headless_service(platform, framework_path):
    run = run_with_code(platform, EXAMPLES / "job/job.yaml", "pytorch", framework_path("pytorch"))

    assert run.each_jobs("completion") == {"worker-0": 0, "worker-1": 1}
    assert run.with_equal_weights() == ["rank 0", "rank 1"]
    assert run.last_report()[0] > 90
