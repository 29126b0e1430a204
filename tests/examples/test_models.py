from tests.examples.running import run_to_success


def test_a_later_job_loads_the_champion_by_its_alias(anywhere, override):
    """On the cluster each is a pod of its own, with or without a volume that the server shares."""
    run_to_success(anywhere, "models/polyaxonfile.yaml")
    run_to_success(anywhere, "models/polyaxonfile.yaml", override(params={"epochs": 2}))
    model = anywhere.client.model("line")
    for version in anywhere.client.model_versions(model=model["id"]):
        assert [path for path in anywhere.saved(version["experiment"]) if "polyaxon-models" in path] == []
        anywhere.client.delete(version["experiment"])

    predicted = run_to_success(anywhere, "models/predict.yaml")

    assert model["aliases"] == {"champion": 1, "challenger": 2}
    assert "the champion predicts 31.0 for 10" in predicted.log
