import pytest

from tests.examples.running import run_to_success


@pytest.mark.slow
def test_a_local_run_skips_the_build_and_uses_your_own_packages(local):
    """tests/builds/test_real_builds.py, which has the registry, builds it."""
    run = run_to_success(local, "build/polyaxonfile.yaml")

    assert "y = 3.0 x + 1.0, with NumPy 2." in run.log
