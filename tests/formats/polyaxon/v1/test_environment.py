import pytest

from polyaxon.formats.reader import read
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.workload import Accelerator
from tests.formats.samples import RUN, error, reading, refusal, source, spec, warnings


def own_keys(name, cores):
    return (
        f"resources: {{cpu: {{requests: {cores}}}}}, node_selector: {{pool: {name}}}, labels: {{who: {name}}}, "
        f"annotations: {{who: {name}}}, tolerations: [{{key: {name}}}], affinity: {{nodeAffinity: {{x: {name}}}}}"
    )


@pytest.mark.parametrize("generation", ["old", "new"])
@pytest.mark.parametrize(
    ("framework", "server"), [("tensorflow", "ps"), ("mxnet", "server"), ("pytorch", None), ("horovod", None)]
)
def test_every_replica_of_every_role_gets_its_own_settings(framework, server, generation):
    replicas = f"n_workers: 2, default_worker: {{{own_keys('w', 2)}}}, worker: [{{index: 1, {own_keys('w1', 3)}}}]"
    expected = {"master-0": ("m", 1), "worker-0": ("w", 2), "worker-1": ("w1", 3)}
    if server:
        replicas += f", n_ps: 2, default_ps: {{{own_keys('s', 4)}}}, ps: [{{index: 0, {own_keys('s0', 5)}}}]"
        expected |= {f"{server}-0": ("s0", 5), f"{server}-1": ("s", 4)}
    top, key = (f"framework: {framework}\n", "replicas") if generation == "new" else ("", framework)
    result = spec(f"{top}environment: {{{own_keys('m', 1)}, {key}: {{{replicas}}}}}")

    assert (result.framework, result.runtime) == (framework, framework)
    settings = {replica.name: replica.settings for replica in make_plan(result).replicas}
    assert list(settings) == list(expected)
    for replica, (name, cores) in expected.items():
        assert settings[replica].resources.as_json() == {"cpu": {"requests": cores}}
        assert settings[replica].model_dump(exclude={"resources"}, exclude_defaults=True) == {
            "node_selector": {"pool": name},
            "labels": {"who": name},
            "annotations": {"who": name},
            "tolerations": [{"key": name}],
            "affinity": {"nodeAffinity": {"x": name}},
        }


def test_an_entry_replaces_a_key_whole_and_falls_back_for_the_others():
    _, workers = spec("""
        environment:
          labels: {only: master}
          pytorch:
            n_workers: 1
            default_worker: {resources: {cpu: {limits: 1}}, node_selector: {pool: a}}
            worker: [{index: 0, resources: {memory: {limits: 1Gi}}, node_selector: {}}]
    """).roles
    own = workers.settings(0)
    assert own.resources.as_json() == {"memory": {"limits": 1024}}
    assert (own.node_selector, own.labels) == ({"pool": "a"}, {})


@pytest.mark.parametrize(
    ("top", "workers", "runtime", "roles"),
    [
        ("framework: PyTorch", 0, "pytorch", {"master": 1}),
        ("framework: tensorflow", 0, "tensorflow", {"master": 1}),
        ("framework: mxnet", 0, "none", {"master": 1}),
        ("framework: horovod", 0, "none", {"master": 1}),
        ("framework: pytorch\nbackend: kubeflow", 2, "pytorch", {"master": 1, "worker": 2}),
        ("framework: tensorflow\nbackend: mpi", 2, "mpi", {"worker": 2}),
        ("framework: horovod\nbackend: mpi", 0, "none", {"master": 1}),
    ],
)
def test_the_framework_and_backend_choose_wiring_and_roles(top, workers, runtime, roles):
    result = spec(f"{top}\nenvironment: {{replicas: {{n_workers: {workers}}}}}")
    assert result.runtime == runtime
    assert {role.name: role.count for role in result.roles} == roles


@pytest.mark.parametrize("name", ["XGBoost", "scikit-learn", "pytorch-ignite", "tensorflow2"])
def test_any_framework_may_be_named_without_replicas(name):
    result = reading(f"framework: {name}")
    assert (result.spec.framework, result.spec.runtime, result.warnings) == (name, "none", [])


def test_totals_add_requests_and_limits_separately_and_skip_what_is_unset():
    result = spec("""
        environment:
          resources:
            {cpu: {requests: 0.8, limits: 0}, gpu: {requests: 2}, tpu: {requests: 2, limits: 4},
             memory: {requests: 200, limits: 300}}
          pytorch:
            n_workers: 1
            default_worker:
              resources: {gpu: {limits: 4}, tpu: {requests: 2}, memory: {requests: 300, limits: 200}}
    """)
    assert make_plan(result).total_resources.as_json() == {
        "cpu": {"requests": 0.8},
        "gpu": {"requests": 2, "limits": 4},
        "tpu": {"requests": 4, "limits": 4},
        "memory": {"requests": 500, "limits": 500},
    }


def test_what_kubernetes_takes_as_text_is_text():
    (master,) = spec("""
        environment:
          node_selector: {spot: true, cuda: 11.10}
          annotations: {example.com/empty: }
          tolerations: [{key: a, value: 1, effect: noschedule, tolerationSeconds: 5}]
          affinity: {nodeAffinity: {rules: [{weight: 1, values: [1, true]}]}}
    """).roles
    assert master.default.model_dump(exclude_defaults=True) == {
        "node_selector": {"spot": "true", "cuda": "11.10"},
        "annotations": {"example.com/empty": ""},
        "tolerations": [{"key": "a", "value": "1", "effect": "NoSchedule", "tolerationSeconds": 5}],
        "affinity": {"nodeAffinity": {"rules": [{"weight": 1, "values": ["1", "true"]}]}},
    }


def test_old_names_give_the_same_environment():
    old = spec("environment: {configmap_refs: [c], persistence: {data: [d], outputs: o}, outputs: {jobs: [7]}}")
    new = spec("environment: {config_map_refs: [c], data_refs: [d], artifact_refs: [o], outputs: {jobs: [7]}}")
    assert old == new
    assert new.environment.model_dump(exclude_defaults=True) == {
        "config_map_refs": ["c"],
        "data_refs": ["d"],
        "artifact_refs": ["o"],
        "outputs_refs": ["jobs.7"],
    }


def test_given_variables_beat_the_files_and_are_not_templates():
    file = source("environment: {env: {A: 007, B: old, C: }}")
    assert read([file], env={"B": "{{ new }}"}).spec.environment.env == {"A": "007", "B": "{{ new }}", "C": ""}


@pytest.mark.parametrize(
    ("env", "expected"), [({"A=B": ""}, "--env: env.A=B: 'A=B' is not a variable name"), ({"A": "\0"}, "U+0000")]
)
def test_given_variables_must_suit_a_process(env, expected):
    assert expected in refusal(read, [source(RUN)], env=env)[0]


@pytest.mark.parametrize(
    ("top", "environment", "expected"),
    [
        ("", "replicas: {n_workers: 1}", "environment.replicas: replicas need a framework"),
        ("framework: torch", "replicas: {n_workers: 1}", "can have replicas; did you mean pytorch?"),
        ("framework: pytorch", "mxnet: {n_workers: 1}", "these replicas are for mxnet, but the framework is pytorch"),
        ("", "pytorch: {n_workers: 1}, mxnet: {n_workers: 1}", "replicas are also set under pytorch"),
        ("", "horovod: {n_ps: 1}", "n_ps: horovod has no parameter servers"),
        ("backend: mpi", "mxnet: {n_workers: 1, n_ps: 1}", "n_ps: mpi has no parameter servers"),
        ("", "mxnet: {n_ps: 1, ps: [{index: 1}]}", "ps[0].index: 1 is out of range, since n_ps is 1"),
        ("", "mxnet: {n_ps: 1, ps: [{index: 0}, {index: 0}]}", "ps[1].index: ps 0 is already listed"),
        ("", "mxnet: {n_ps: 1, ps: [{labels: {}}]}", "ps[0].index: missing"),
        ("", "mxnet: {n_ps: two, ps: [{index: 1}]}", "n_ps: 'two' is not a whole number"),
        ("", "mxnet: {n_ps: -1}", "n_ps: '-1' is out of range; write 0 or more"),
        ("", "mxnet: {n_worker: 1}", "n_worker: unknown key; did you mean n_workers?"),
        ("", "resources: {gpu: {limits: 0.5}}", "gpu.limits: '0.5' is not a number of whole devices"),
        ("", "resources: {limits: {cpu: 1}}", "the resource comes first here, unlike in Kubernetes"),
        ("", "resources: {cpu: 2}", "cpu: '2' is not a map; write indented `key: value` lines with requests or limits"),
        ("", "labels: {polyaxon/id: a}", "the prefix polyaxon/ is the platform's own"),
        ("", "annotations: {polyaxon/id: a}", "the prefix polyaxon/ is the platform's own"),
        ("", "labels: {a b: c}", "labels.a b: 'a b' is not a Kubernetes key"),
        ("", "labels: {a: é}", "labels.a: 'é' is not a label value"),
        ("", "tolerations: [{key: a, operator: Exists, value: b}]", "tolerations[0]: Exists matches any value"),
        ("", "resources: {gpu: {limits: 1, driver: a}}", "gpu.driver: unknown key"),
        ("", "env: {1A: b}", "'1A' is not a variable name"),
        ("", "data_refs: [../a]", "data_refs[0]: '../a' is not a name"),
        ("", "persistence: {data: [a]}, data_refs: [b]", "persistence: this is the old form of environment.data_refs"),
        ("", "configmap_refs: [a], config_map_refs: [b]", "configmap_refs: this is the old form"),
    ],
)
def test_mistakes_are_named(top, environment, expected):
    assert expected in error(f"{top}\nenvironment: {{{environment}}}")


@pytest.mark.parametrize(
    ("top", "environment", "expected"),
    [
        ("", "resources: {gpu: {requests: 1, limits: 2}}", "the request (1) differs from the limit (2)"),
        ("", "resources: {cpu: {limits: 1}}, pytorch: {n_workers: 1}", "these are the master's alone"),
        ("backend: mpi", "resources: {cpu: {limits: 1}}, pytorch: {n_workers: 1}", "mpi has none"),
        ("", "pytorch: {n_workers: 1, default_worker: {secret_refs: [a]}}", "secret_refs has no effect here"),
        ("", "pytorch: {default_worker: {labels: {a: b}}}", "no effect while n_workers is 0"),
        ("framework: pytroch", "", "did you mean pytorch?"),
        ("", "mxnet: {n_workers: 2}", "mxnet.n_ps: MXNet's dist kvstores need a server"),
        ("", "resources: {gpu: {type: v100}}", "this asks for no gpu, so its type has no effect"),
        ("", "affinity: {nodeAffinity: {preference: {}}}", "nodeAffinity.preference: Kubernetes knows only"),
    ],
)
def test_likely_mistakes_give_a_warning(top, environment, expected):
    (warning,) = warnings(f"{top}\nenvironment: {{{environment}}}")
    assert expected in warning


def test_a_request_above_its_limit_is_valid_but_cannot_run():
    (blocker,) = reading(RUN + "environment: {resources: {memory: {requests: 2Gi, limits: 1000}}}").blockers
    assert str(blocker).startswith(
        "f.yaml:4: environment.resources.memory.requests: the request (2048) is above the limit (1000)"
    )


@pytest.mark.parametrize(
    ("setting", "key", "names"),
    [
        ("data_refs: [a]", "data_refs", ["a"]),
        ("artifact_refs: [a]", "artifact_refs", ["a"]),
        ("persistence: {outputs: a}", "artifact_refs", ["a"]),
        ("outputs: {jobs: [1]}", "outputs_refs", ["jobs.1"]),
    ],
)
def test_volumes_and_earlier_outputs_are_left_for_the_server_to_find(setting, key, names):
    found = reading(f"{RUN}environment:\n  {setting}")
    assert getattr(found.spec.environment, key) == names
    assert found.blockers == []


def test_empty_lists_of_volumes_can_run():
    assert reading(RUN + "environment: {data_refs: [], outputs: {jobs: []}}").blockers == []


def test_an_entrys_resources_bring_their_own_type_and_count_even_if_zero():
    _, workers = spec("""
        environment:
          pytorch:
            n_workers: 4
            default_worker: {resources: {gpu: {limits: 1, type: v100}}, preemptible: true}
            worker:
              - {index: 0, preemptible: false}
              - {index: 1, resources: {gpu: {limits: 0}}}
              - {index: 2, resources: {gpu: {limits: 2}}}
              - {index: 3, resources: {tpu: {limits: 8, type: v3, driver: 1.10}}}
    """).roles
    assert [
        (own.resources.as_json(), own.accelerators, own.preemptible) for own in map(workers.settings, range(4))
    ] == [
        ({"gpu": {"limits": 1}}, {"gpu": Accelerator(type="v100")}, False),
        ({}, {}, True),
        ({"gpu": {"limits": 2}}, {}, True),
        ({"tpu": {"limits": 8}}, {"tpu": Accelerator(type="v3", driver="1.10")}, True),
    ]
