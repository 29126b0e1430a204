import pytest

from tests.examples.running import run_to_success


@pytest.mark.parametrize(
    "where",
    [
        pytest.param("local", marks=pytest.mark.slow),
        pytest.param("unshared", marks=pytest.mark.cluster),
        pytest.param("kubernetes", marks=[pytest.mark.cluster, pytest.mark.extended]),
    ],
)
def test_a_later_job_loads_the_champion_by_its_alias(request, where, override):
    """On the cluster each is a pod of its own, with or without a volume that the server shares."""
    platform = request.getfixturevalue(where)
    run_to_success(platform, "models/polyaxonfile.yaml")
    run_to_success(platform, "models/polyaxonfile.yaml", override(params={"epochs": 2}))
    model = platform.client.model("line")
    for version in platform.client.model_versions(model=model["id"]):
        assert [path for path in platform.saved(version["experiment"]) if "polyaxon-models" in path] == []
        platform.client.delete(version["experiment"])

    predicted = run_to_success(platform, "models/predict.yaml")

    assert model["aliases"] == {"champion": 1, "challenger": 2}
    assert "the champion predicts 31.0 for 10" in predicted.log
