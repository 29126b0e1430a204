import json

import pytest
import yaml

from polyaxon.formats.reader import read
from polyaxon.spawners.plan import Address, Duty, LaunchTarget
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.problems import InvalidSpec, Source

STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
GPUS = {"limits": {"nvidia.com/gpu": 2}}


def trainjob(runtime="torch-distributed", *, kind=None, spec=None, **trainer):
    reference = {"name": runtime, **({"kind": kind} if kind else {})}
    body = {"runtimeRef": reference, "trainer": {"command": ["train"], **trainer}, **(spec or {})}
    return {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob", "metadata": {"name": "t"}, "spec": body}


def job(name, step=None, container="node", pod=None, after=None, **fields):
    template = {"spec": {"containers": [{"name": container, "image": "own:1", **fields}], **(pod or {})}}
    metadata = {"labels": {STEP: step} if step else {}}
    return {"name": name, "dependsOn": after or [], "template": {"metadata": metadata, "spec": {"template": template}}}


def runtime(policy, *jobs, kind="ClusterTrainingRuntime", **spec):
    body = {"mlPolicy": policy, "template": {"spec": {"replicatedJobs": list(jobs)}}, **spec}
    return {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": kind, "metadata": {"name": "own"}, "spec": body}


def reading(*documents):
    return read([Source("job.yaml", yaml.safe_dump_all(documents, sort_keys=False))])


def refusal(*documents):
    with pytest.raises(InvalidSpec) as raised:
        reading(*documents)
    return str(raised.value)


def variables(spec, name):
    plan = make_plan(spec)
    cluster = plan.by_role(Address(plan.hostname(one), spec.role(one.role).port or 1) for one in plan.replicas)
    return plan.launch(next(one for one in plan.replicas if one.name == name), LaunchTarget(cluster, "", "")).env


def test_torch_gets_torchruns_variables_and_no_rank():
    found = reading(trainjob(numNodes=3))
    env = variables(found.spec, "node-2")

    assert {name: value for name, value in env.items() if name.startswith("PET_")} == {
        "PET_MASTER_ADDR": "t-node-0-0",
        "PET_MASTER_PORT": "29500",
        "PET_NNODES": "3",
        "PET_NODE_RANK": "2",
        "PET_NPROC_PER_NODE": "1",
    }
    assert not env.keys() & {"RANK", "WORLD_SIZE", "MASTER_ADDR"}
    assert (found.spec.framework, found.commands, found.warnings) == ("pytorch", ["train"], [])
    assert found.spec.role("node").template.subdomain == "t"


@pytest.mark.parametrize(
    ("trainer", "each"),
    [
        ({"resourcesPerNode": {"requests": {"cpu": "2500m"}, "limits": {"cpu": 8}}}, "3"),
        ({"resourcesPerNode": {"limits": {"cpu": 4}}}, "4"),
        ({"resourcesPerNode": GPUS}, "auto"),
        ({"resourcesPerNode": GPUS, "numProcPerNode": 1}, "1"),
        ({"resourcesPerNode": GPUS, "numProcPerNode": "gpu"}, "gpu"),
        ({"resourcesPerNode": {"limits": {"cpu": 5, "nvidia.com/gpu": 2}}, "numProcPerNode": "cpu"}, "5"),
    ],
)
def test_torchs_processes_follow_the_resources(trainer, each):
    assert variables(reading(trainjob(**trainer)).spec, "node-0")["PET_NPROC_PER_NODE"] == each


def test_jax_and_xgboost_get_their_own_variables():
    jax = variables(reading(trainjob("jax-distributed", numNodes=2)).spec, "node-1")
    xgboost = variables(reading(trainjob("xgboost-distributed", numNodes=3, resourcesPerNode=GPUS)).spec, "node-1")

    assert [jax[f"JAX_{name}"] for name in ("COORDINATOR_ADDRESS", "NUM_PROCESSES", "PROCESS_ID")] == [
        "t-node-0-0:29500",
        "2",
        "1",
    ]
    assert [xgboost[f"DMLC_{name}"] for name in ("TRACKER_URI", "NUM_WORKER", "TASK_ID")] == ["t-node-0-0", "6", "1"]


@pytest.mark.parametrize(("nodes", "others"), [(1, 1), (2, 1), (4, 3)])
def test_under_mpi_the_launcher_is_a_host_and_decides(nodes, others):
    env = [{"name": "A", "value": "1"}]
    found = reading(trainjob("deepspeed-distributed", numNodes=nodes, image="mine:1", env=env, resourcesPerNode=GPUS))
    plan, node = make_plan(found.spec), found.spec.role("node").template.main

    assert plan.role_counts == {"launcher": 1, "node": others}
    assert [plan.duty(one) for one in plan.replicas] == [Duty.LEADER, *[Duty.SERVICE] * others]
    assert variables(found.spec, "launcher-0")["POLYAXON_MPI_HOSTS"].startswith("t-launcher-0-0:2,t-node-0-0:2")
    assert (node["env"], node["resources"]["limits"], "command" in node) == (env, {"nvidia.com/gpu": "2"}, False)
    assert node["image"] == "ghcr.io/kubeflow/trainer/deepspeed-runtime:latest"
    assert "only the launcher has this image" in str(found.warnings[0])


def test_a_runtimes_sshd_gives_way_to_the_agent_and_the_launcher_does_not_wait_for_it():
    sshd = job("node", command=["/usr/sbin/sshd"], readinessProbe={"tcpSocket": {"port": 2222}})
    launcher = job("launcher", "trainer", after=[{"name": "node", "status": "Ready"}])

    found = reading(runtime({"mpi": {"numProcPerNode": 4}}, sshd, launcher), trainjob("own", numNodes=2))

    assert make_plan(found.spec).role_counts == {"launcher": 1, "node": 2}
    assert variables(found.spec, "launcher-0")["POLYAXON_MPI_HOSTS"] == "t-node-0-0:4,t-node-0-1:4"
    assert found.spec.role("launcher").batch.after == {}
    assert "agent runs in place of sshd" in str(found.warnings[0])


def test_the_trainer_replaces_the_command_and_merges_variables_and_resources_by_name():
    env = [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}, {"name": "B", "value": "2"}]
    own = job(
        "node", "trainer", command=["a", "b"], args=["c"], env=env, resources={"limits": {"cpu": 1, "memory": "1Gi"}}
    )
    changes = {"env": [{"name": "A", "value": "1.10"}], "resourcesPerNode": {"limits": {"cpu": 2}}}

    role = reading(runtime({"numNodes": 3, "torch": {}}, own), trainjob("own", **changes)).spec.role("node")

    assert (role.count, role.template.arguments, role.template.main["image"]) == (3, ["train", "c"], "own:1")
    assert role.template.main["env"] == [{"name": "A", "value": "1.10"}, {"name": "B", "value": "2"}]
    assert role.template.main["resources"] == {"limits": {"cpu": "2", "memory": "1Gi"}}


POD = {
    "nodeSelector": {"pool": "a"},
    "volumes": [{"name": "scratch", "emptyDir": {}}],
    "containers": [{"name": "node", "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}],
}
IN_A_SET = {
    "template": {"spec": {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": {"spec": POD}}}}]}}
}


@pytest.mark.parametrize(
    "patch",
    [
        {"podSpecOverrides": [{"targetJobs": [{"name": "node"}], **POD}]},
        {"podTemplateOverrides": [{"targetJobs": [{"name": "node"}], "spec": POD}]},
        {"runtimePatches": [{"manager": "a", "trainingRuntimeSpec": IN_A_SET}]},
    ],
    ids=lambda patch: next(iter(patch)),
)
def test_each_releases_patch_reaches_the_pod(patch):
    role = reading(trainjob(spec=patch)).spec.role("node")

    assert role.default.node_selector == {"pool": "a"}
    assert role.template.pod["volumes"] == POD["volumes"]
    assert role.template.main["volumeMounts"] == POD["containers"][0]["volumeMounts"]
    assert role.template.arguments == ["train"]


def override(**pod):
    return {"podSpecOverrides": [{"targetJobs": [{"name": "node"}], **pod}]}


def test_a_patch_keeps_the_other_mounts_of_a_volume_and_the_runtimes_pull_secrets():
    def mounts(*paths, **fields):
        return [{"name": "v", "mountPath": path, **fields} for path in paths]

    pod = {"volumes": [{"name": "v", "emptyDir": {}}], "imagePullSecrets": [{"name": "a"}]}
    own = runtime({}, job("node", "trainer", pod=pod, volumeMounts=mounts("/a", "/b")))
    containers = [{"name": "node", "volumeMounts": mounts("/b", "/c", subPath="x")}]
    patch = override(containers=containers, imagePullSecrets=[{"name": "b"}])

    template = reading(own, trainjob("own", spec=patch)).spec.role("node").template

    assert template.main["volumeMounts"] == mounts("/a") + mounts("/b", "/c", subPath="x")
    assert template.pod["imagePullSecrets"] == [{"name": "a"}, {"name": "b"}]


def test_an_override_counts_once_for_each_target():
    patch = override(nodeSelector={f"k{number}": "v" for number in range(200)})
    patch["podSpecOverrides"][0]["targetJobs"] = [{"name": "node"} for _ in range(100)]

    assert "the overrides have over 10,000 values" in refusal(trainjob(spec=patch))


def test_what_the_policy_overrules_in_a_runtime_is_warned_of():
    own = job("node", "trainer", env=[{"name": "PET_MASTER_PORT", "value": "7"}]) | {"replicas": 4}

    found = reading(runtime({"torch": {}}, own), trainjob("own"))

    assert [one.message[:22] for one in found.warnings] == ["mlPolicy sets PET_MAST", "this becomes 1, since "]
    assert not found.spec.role("node").template.main.get("env")


def test_without_a_policy_the_trainer_keeps_its_size():
    own = job("node", "trainer")
    own["template"]["spec"] |= {"parallelism": 3, "completions": 3}

    assert reading(runtime(None, own), trainjob("own")).spec.role("node").count == 3
    assert reading(runtime(None, own), trainjob("own", numNodes=2)).spec.role("node").count == 2


def test_a_stock_image_with_no_command_is_not_run():
    (blocker,) = reading(trainjob(command=None)).blockers

    assert "spec.trainer.command: the stock image trains nothing" in str(blocker)
    assert not reading(trainjob(command=None, image="mine:1")).blockers


def test_an_initializer_gets_its_uri_and_secret_and_is_no_rank():
    volume = {"volumes": [{"name": "initializer", "persistentVolumeClaim": {"claimName": "data"}}]}
    mount = [{"name": "initializer", "mountPath": "/workspace"}]
    fetch = job("fetch", "dataset-initializer", "dataset-initializer", volume, volumeMounts=mount)
    node = job("node", "trainer", after=[{"name": "fetch", "status": "Complete"}])
    dataset = {"storageUri": "hf://a/b", "secretRef": {"name": "token"}}

    spec = reading(
        runtime({"jax": {}}, fetch, node), trainjob("own", numNodes=2, spec={"initializer": {"dataset": dataset}})
    ).spec

    assert spec.role("fetch").template.main["env"] == [{"name": "STORAGE_URI", "value": "hf://a/b"}]
    assert spec.role("fetch").template.main["envFrom"] == [{"secretRef": {"name": "token"}}]
    assert spec.role("node").batch.after == {"fetch": "complete"}
    assert make_plan(spec).rank_0.name == "node-0"
    assert variables(spec, "node-0")["JAX_NUM_PROCESSES"] == "2"
    assert "JAX_NUM_PROCESSES" not in variables(spec, "fetch-0")


def test_the_deadline_the_suspension_and_the_labels_are_the_runs():
    spec = reading(trainjob(spec={"suspend": True, "activeDeadlineSeconds": 90, "labels": {"team": "a"}})).spec

    assert (spec.scheduling.suspended, spec.termination.deadline, spec.tags) == (True, 90, ["team=a"])


def test_a_mistake_is_reported_where_it_was_written_and_not_where_it_went():
    text = json.dumps(trainjob(resourcesPerNode={"limits": {"memory": "4 GB"}}), indent=1)
    line = next(number for number, line in enumerate(text.splitlines(), 1) if "4 GB" in line)

    with pytest.raises(InvalidSpec, match=rf"job.json:{line}: spec.trainer.resourcesPerNode.limits.memory: "):
        read([Source("job.json", text)])


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([trainjob("torchtune-llama")], "add what `kubectl get clustertrainingruntime torchtune-llama -o yaml` prints"),
        ([runtime({}, job("node", "trainer"), kind="TrainingRuntime"), trainjob("own")], "own is a TrainingRuntime"),
        ([runtime({}, job("node")), trainjob("own")], "this runtime has no job with the label"),
        ([runtime({}), trainjob("own")], "this runtime has no job with the label"),
        ([runtime({"flux": {}}, job("node", "trainer")), trainjob("own")], "Flux is not supported"),
        ([runtime({"mpi": {}}, job("node", "trainer")), trainjob("own")], "a runtime for MPI needs a job launcher"),
        ([runtime({"mpi": {}, "torch": {}}, job("node", "trainer")), trainjob("own")], "exclude each other"),
        ([trainjob(env=[{"name": "PET_NNODES", "value": "9"}])], "the runtime sets PET_NNODES"),
        (
            [trainjob(spec=override(containers=[{"name": "node", "env": [{"name": "PET_NNODES", "value": "9"}]}]))],
            "spec.podSpecOverrides[0].containers[0].env[0]: the runtime sets PET_NNODES",
        ),
        ([runtime({}, job("node", "trainer"), job("b", "trainer")), trainjob("own")], "node is already the trainer"),
        ([runtime({}, job("node", "trainer")) | {"apiVersion": "v2"}, trainjob("own")], "'v2' is not a version of"),
        (
            [runtime({}, job("node", "trainer", env={"B": "2"})), trainjob("own", env=[{"name": "A"}])],
            "env: a map is not a list",
        ),
        ([trainjob(numNodes=0)], "spec.trainer.numNodes: '0' is out of range"),
        ([runtime({}, job("node", "trainer"))], "a ClusterTrainingRuntime cannot run alone; add the job's file"),
        ([trainjob(numNode=2)], "did you mean numNodes?"),
        ([trainjob("mlx-distributed", numProcPerNode="auto")], "write a number"),
        (
            [trainjob(spec={"initializer": {"model": {"storageUri": "s3://a"}}})],
            "no job for the step model-initializer",
        ),
        ([trainjob(spec={"podSpecOverrides": [{"targetJobs": [{"name": "nodes"}]}]})], "did you mean node?"),
        (
            [trainjob(spec={"podSpecOverrides": [{"targetJobs": [{"name": "node"}], "containers": [{"name": "x"}]}]})],
            "node has none named 'x'",
        ),
    ],
)
def test_what_cannot_run_is_refused_by_name(documents, message):
    assert message in refusal(*documents)


def test_a_runtime_that_is_not_used_is_named():
    (warning,) = reading(runtime({}, job("node", "trainer")), trainjob()).warnings

    assert str(warning).startswith("job.yaml:1: ClusterTrainingRuntime: the TrainJob does not use this runtime")
