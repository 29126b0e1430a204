import json

import pytest

from polyaxon.formats.json_schema import json_schema
from polyaxon.spawners.registry import make_plan
from tests.formats.samples import error, reading, spec

NAMES = ["jax", "xgboost", "ray"]


@pytest.mark.parametrize("name", NAMES)
def test_its_replicas_are_a_master_and_workers_that_count_in_the_totals(name):
    result = spec(f"""
        framework: {name.upper()}
        environment:
          resources: {{cpu: {{requests: 1}}}}
          replicas:
            n_workers: 3
            default_worker: {{resources: {{cpu: {{requests: 2}}, gpu: {{limits: 1}}}}}}
            worker: [{{index: 2, resources: {{cpu: {{requests: 4}}}}}}]
    """)

    plan = make_plan(result)
    assert (result.framework, result.runtime, plan.role_counts) == (name, name, {"master": 1, "worker": 3})
    assert plan.total_resources.as_json() == {"cpu": {"requests": 9}, "gpu": {"limits": 2}}


@pytest.mark.parametrize("name", NAMES)
def test_it_is_set_up_for_a_master_alone_if_the_file_has_replicas(name):
    assert spec(f"framework: {name}\nenvironment: {{replicas: {{n_workers: 0}}}}").runtime == name


@pytest.mark.parametrize("label", [*NAMES, "JAX", "Ray", "ngboost", "jaxx"])
def test_without_replicas_it_stays_the_label_that_it_was_in_the_first_release(label):
    result = reading(f"framework: {label}")

    assert (result.spec.framework, result.spec.runtime, result.warnings) == (label, "none", [])


@pytest.mark.parametrize(
    ("top", "environment", "expected"),
    [
        ("framework: xgbost", "replicas: {n_workers: 1}", "did you mean xgboost?"),
        ("framework: jaxx", "replicas: {n_workers: 1}", "did you mean jax?"),
        ("framework: spark", "replicas: {n_workers: 1}", "horovod, jax, xgboost or ray"),
        ("", "replicas: {n_workers: 1}", "horovod, jax, xgboost or ray"),
        ("framework: ray", "replicas: {n_ps: 1}", "n_ps: ray has no parameter servers"),
        ("framework: jax", "pytorch: {n_workers: 1}", "these replicas are for pytorch, but the framework is jax"),
        ("", "ray: {n_workers: 1}", "environment.ray: unknown key"),
    ],
)
def test_mistakes_are_named(top, environment, expected):
    assert expected in error(f"{top}\nenvironment: {{{environment}}}")


def test_editors_are_told_of_them():
    assert "jax, xgboost or ray" in json.dumps(json_schema()["properties"]["framework"])
