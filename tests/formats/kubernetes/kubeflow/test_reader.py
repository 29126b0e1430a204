import json
import textwrap
from decimal import Decimal

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from polyaxon.formats.reader import read
from polyaxon.spec.problems import InvalidSpec, Source
from polyaxon.spec.quantities import MAX_SECONDS
from polyaxon.spec.workload import Accelerator, Completion, Restart, Scheduling
from tests.examples.running import EXAMPLES
from tests.formats.samples import refusal

CONTAINERS = {"MXJob": "mxnet", "TFJob": "tensorflow", "PyTorchJob": "pytorch", "MPIJob": "mpi"}
KEYS = {"MXJob": "mx", "TFJob": "tf", "PyTorchJob": "pytorch", "MPIJob": "mpi"}
KUEUE = "kueue.x-k8s.io/queue-name"
HEAD = """\
apiVersion: kubeflow.org/v1
kind: TFJob
spec:
  tfReplicaSpecs:
    Worker:
      template:
        spec:
"""
MAIN = "containers:\n- name: tensorflow\n  image: tf\n"


def manifest(kind, roles, metadata=None, **spec):
    """A role is its count, or its keys, among which `pod` and `container` add to its template."""

    def role(keys):
        keys = dict(keys) if isinstance(keys, dict) else {"replicas": keys}
        container = {"name": CONTAINERS[kind], "image": "i", "command": ["train"], **keys.pop("container", {})}
        template = {"spec": {"containers": [container], **keys.pop("pod", {})}, "metadata": keys.pop("metadata", {})}
        return {"template": template, **keys}

    spec[f"{KEYS[kind]}ReplicaSpecs"] = {name: role(keys) for name, keys in roles.items()}
    return {"apiVersion": "kubeflow.org/v1", "kind": kind, "metadata": metadata or {"name": "job"}, "spec": spec}


def reading(document, **options):
    return read([Source("f.yaml", document if isinstance(document, str) else json.dumps(document))], **options)


def worker(**options):
    return manifest("TFJob", {"Worker": 2}, **options)


def with_pod(text):
    """The text starts on line 8."""
    return HEAD + textwrap.indent(textwrap.dedent(text).lstrip("\n"), " " * 10)


def role_of(text):
    return reading(with_pod(text)).spec.roles[0]


def warned(document):
    return [problem.path for problem in reading(document).warnings]


def test_roles_are_found_in_any_case_and_put_in_rank_order():
    found = reading(manifest("MXJob", {"server": 2, "WORKER": 3, "Scheduler": {}}), env={"A": "b"})

    assert [(role.name, role.count) for role in found.spec.roles] == [("scheduler", 1), ("worker", 3), ("server", 2)]
    assert (found.spec.framework, found.spec.environment.env) == ("mxnet", {"A": "b"})
    assert (found.commands, found.code_folder, found.warnings) == (["train"], None, [])


@pytest.mark.parametrize(
    ("kind", "role", "port_name", "port", "restart"),
    [
        ("MXJob", "Worker", "mxjob-port", 9091, Restart.NEVER),
        ("TFJob", "Worker", "tfjob-port", 2222, Restart.NEVER),
        ("PyTorchJob", "Worker", "pytorchjob-port", 23456, Restart.ON_FAILURE),
        ("MPIJob", "Launcher", "mpi-port", 9999, Restart.NEVER),
    ],
)
def test_each_kind_has_its_own_port_and_restart_policy(kind, role, port_name, port, restart):
    (usual,) = reading(manifest(kind, {role: 1})).spec.roles
    ports = [{"name": port_name, "containerPort": 7}]
    (own,) = reading(manifest(kind, {role: {"container": {"ports": ports}, "restartPolicy": "ExitCode"}})).spec.roles

    assert (usual.port, usual.restart) == (port, restart)
    assert usual.template.main["ports"] == [{"name": port_name, "containerPort": port}]
    assert (own.port, own.restart, own.template.main["ports"]) == (7, Restart.ON_SIGNAL, ports)


def test_a_field_gets_the_type_that_kubernetes_has_for_it():
    role = role_of("""
        nodeSelector: {spot: true, zone: 1.10}
        tolerations: [{key: spot, value: yes, tolerationSeconds: 30}]
        hostIPC: yes
        volumes:
        - {name: keys, secret: {secretName: 1234e56, defaultMode: 0400}}
        - name: scratch
          emptyDir:
        containers:
        - name: tensorflow
          image: tf
          args: [0400, 1e-5, no, "{{ lr }}", $(RANK)]
          env: [{name: N, value: 1.10}]
          readinessProbe: {tcpSocket: {port: 80}}
          livenessProbe: {httpGet: {port: web}}
    """)

    main = role.template.main
    assert role.default.node_selector == {"spot": "true", "zone": "1.10"}
    assert role.default.tolerations == [{"key": "spot", "value": "yes", "tolerationSeconds": 30}]
    assert role.template.pod == {
        "hostIPC": True,
        "volumes": [
            {"name": "keys", "secret": {"secretName": "1234e56", "defaultMode": 256}},
            {"name": "scratch", "emptyDir": {}},
        ],
        "containers": [main],
    }
    assert main["args"] == ["0400", "1e-5", "no", "{{ lr }}", "$(RANK)"]
    assert main["env"] == [{"name": "N", "value": "1.10"}]
    assert (main["readinessProbe"]["tcpSocket"]["port"], main["livenessProbe"]["httpGet"]["port"]) == (80, "web")


@pytest.mark.parametrize(
    ("pod", "line", "message"),
    [
        (MAIN + "  comand: [x]", 11, "containers[0].comand: unknown key; did you mean command?"),
        (MAIN + "  limits: {cpu: 1}", 11, "containers[0].limits: unknown key here; move it under resources:"),
        (MAIN + "volumeMounts: []", 11, "volumeMounts: unknown key here; move it under containers:"),
        (MAIN + "  command: python x.py", 11, "containers[0].command: 'python x.py' is not a list"),
        (MAIN + "  args: [a: b]", 11, "containers[0].args[0]: a map is not allowed here"),
        (MAIN + "  env: [{value: x}]", 11, "containers[0].env[0].name: missing or empty"),
        (MAIN + "  tty: maybe", 11, "containers[0].tty: 'maybe' is not a boolean"),
        (MAIN + "terminationGracePeriodSeconds: -1", 11, "terminationGracePeriodSeconds: this is out of range"),
        (MAIN + "priority: 1.5", 11, "priority: '1.5' is not a whole number"),
        (MAIN + "nodeSelector: {a: b c}", 11, "nodeSelector.a: 'b c' is not a label value"),
        (MAIN + "  volumeMounts: [{name: d, mountPath: /d}]", 11, "containers[0].volumeMounts[0].name: the pod has no"),
        (MAIN + "  resources: {limits: {memory: 4GB}}", 11, "containers[0].resources.limits.memory: '4GB' is not a"),
        (MAIN + "  resources: {limits: {gpu: 1}}", 11, "containers[0].resources.limits.gpu: Kubernetes has no such"),
        (MAIN + "  resources: {limits: {a.b/gpu: .5}}", 11, "containers[0].resources.limits.a.b/gpu: '.5' is not a"),
        (MAIN + "- {name: tensorflow, image: i}", 11, "containers[1].name: another container is named"),
        ("containers: [{name: tensorflow}]", 8, "containers[0].image: missing or empty"),
        ("containers: [{name: main, image: i}]", 8, "containers: none is named tensorflow"),
        ("hostIPC: true", 7, "containers: missing or empty"),
    ],
)
def test_a_mistake_in_a_pod_is_one_error_at_its_line(pod, line, message):
    (error,) = refusal(reading, with_pod(pod))

    assert error.startswith(f"f.yaml:{line}: spec.tfReplicaSpecs.Worker.template.spec.{message}")


def test_a_pods_total_counts_init_containers_and_sidecars_as_the_scheduler_does():
    settings = role_of("""
        initContainers:
        - {name: proxy, image: i, restartPolicy: Always, resources: {requests: {cpu: 100m, memory: 1Gi}}}
        - {name: fetch, image: i, resources: {requests: {cpu: 1, memory: 8Gi}}}
        containers:
        - {name: tensorflow, image: i, resources: {limits: {cpu: 2, amd.com/gpu: 2, rdma/hca: 1}}}
        - {name: board, image: i, resources: {requests: {cpu: .5, memory: 1e9}}}
    """).default

    assert settings.resources.as_json() == {
        "cpu": {"requests": 2.6, "limits": 2},
        "memory": {"requests": 9 * 1024},
        "gpu": {"limits": 2},
        "rdma/hca": {"requests": 1, "limits": 1},
    }
    assert settings.accelerators == {"gpu": Accelerator(resource="amd.com/gpu")}


def test_the_pods_own_resources_stand_in_for_its_containers():
    role = role_of(MAIN + "  resources: {requests: {cpu: 1}}\nresources: {requests: {cpu: 1500m}}")

    assert role.default.resources.cpu.requests == Decimal("1.5")


@pytest.mark.parametrize(
    ("resources", "words"),
    [
        ("{requests: {cpu: 2}, limits: {cpu: 1}}", "above the limit"),
        ("{requests: {nvidia.com/gpu: 1}}", "needs a device's limit"),
        ("{limits: {nvidia.com/gpu: 1, amd.com/gpu: 1}}", "both nvidia.com/gpu and amd.com/gpu"),
    ],
)
def test_resources_that_no_pod_can_have_are_an_obstacle(resources, words):
    (blocker,) = reading(with_pod(f"{MAIN}  resources: {resources}")).blockers

    assert words in blocker.message


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"apiVersion": "kubeflow.org/v1", "kind": "XGBoostJob"}, "'XGBoostJob' is not a kind of manifest"),
        ({"apiVersion": "kubeflow.org/v1", "kind": "PytorchJob"}, "did you mean PyTorchJob?"),
        ({"apiVersion": "kubeflow.org/v1alpha1", "kind": "MXJob"}, "'kubeflow.org/v1alpha1' is not a version of MXJob"),
        ({"kind": "TFJob"}, "apiVersion: an empty value is not a version of TFJob"),
        ({"apiVersion": "kubeflow.org/v1", "kind": "TFJob"}, "spec: missing"),
        (manifest("MXJob", {"Worker": 2}), "MXTrain needs all of its three roles, or one Worker alone; add Scheduler"),
        (manifest("MXJob", {"TunerTracker": 1}), "MXTune needs a Tuner"),
        (manifest("MXJob", {"Tuner": 1, "Worker": 1}), "Worker: this is not a role of jobMode MXTune"),
        (manifest("MXJob", {"Worker": 1, "Tuner": 1}, jobMode="MXTrain"), "not a role of jobMode MXTrain"),
        (manifest("MXJob", {"Wroker": 1}), "no such role; did you mean Worker?"),
        (manifest("TFJob", {"Worker": 1, "worker": 1}), "already given"),
        (manifest("TFJob", {"Chief": 1, "Master": 1}), "Chief and Master exclude each other"),
        (manifest("TFJob", {"PS": 1}), "add a Chief or a Worker"),
        (manifest("TFJob", {"Worker": 10_001}), "over 10,000 replicas"),
        (manifest("TFJob", {"Worker": {"metadata": {"labels": {"polyaxon/job": "x"}}}}), "the platform's own"),
        (manifest("PyTorchJob", {"Master": 2}), "Master.replicas: a job has one Master at most"),
        (manifest("PyTorchJob", {"Worker": 0}), "there is no replica"),
        (manifest("PyTorchJob", {"Worker": 1}, nprocPerNode="2", elasticPolicy={"nProcPerNode": 2}), "is set too"),
        (manifest("PyTorchJob", {"Worker": 2}, elasticPolicy={"minReplicas": 2, "maxReplicas": 1}), "is above"),
        (manifest("MPIJob", {"Worker": 1}), "needs a Launcher"),
        (manifest("MPIJob", {"Launcher": 1, "Worker": 1}, mainContainer="x"), "none is named x"),
        (worker(runPolicy={"backofLimit": 1}), "did you mean backoffLimit?"),
        (worker(runPolicy={"backoffLimit": 1}, backoffLimit=2), "runPolicy has another backoffLimit"),
    ],
)
def test_a_job_that_cannot_be_run_is_refused_by_name(document, words):
    assert any(words in error for error in refusal(reading, document))


def test_the_mistakes_of_several_parts_come_at_once():
    document = manifest("TFJob", {"Worker": {"replicas": -1, "pod": {"hostIpc": True}}, "Boss": 1}, suspend="maybe")

    assert len(refusal(reading, document)) == 4


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({}, {"ttl": MAX_SECONDS, "keeps_stopped": True, "deadline": None, "max_replica_restarts": None}),
        ({"cleanPodPolicy": "All", "ttlSecondsAfterFinished": 60}, {"ttl": 0}),
        ({"cleanPodPolicy": "Running", "ttlSecondsAfterFinished": 60}, {"ttl": 60, "keeps_stopped": False}),
        ({"activeDeadlineSeconds": 90, "backoffLimit": 3}, {"deadline": 90, "max_replica_restarts": 2}),
        ({"backoffLimit": 0}, {"max_replica_restarts": 0}),
    ],
)
def test_the_run_policy_is_the_termination_in_its_old_place_too(policy, expected):
    termination = reading(worker(runPolicy=policy)).spec.termination

    assert {key: getattr(termination, key) for key in expected} == expected
    assert reading(worker(**policy)).spec.termination == termination


def test_a_scheduling_policy_reaches_volcano():
    policy = {"queue": "q", "priorityClass": "high", "scheduleTimeoutSeconds": 9, "minAvailable": 2}
    roles = {"Worker": {"replicas": 2, "pod": {"schedulerName": "volcano"}}}

    found = reading(manifest("TFJob", roles, runPolicy={"schedulingPolicy": policy, "suspend": True}))

    assert found.spec.scheduling == Scheduling(
        scheduler_name="volcano", queue="q", priority_class_name="high", placement_timeout=9, suspended=True
    )
    assert list(found.spec.roles[0].template.pod) == ["containers"]
    assert found.warnings == []


def test_roles_that_differ_keep_their_own_scheduler_and_priority_class():
    own = {"pod": {"schedulerName": "other", "priorityClassName": "high"}}

    spec = reading(manifest("TFJob", {"Worker": own, "PS": 1})).spec

    assert spec.scheduling == Scheduling(scheduler_name="other")
    assert [
        (role.template.pod["schedulerName"], role.template.pod.get("priorityClassName")) for role in spec.roles
    ] == [
        ("other", "high"),
        ("default-scheduler", None),
    ]


def test_a_job_that_is_suspended_for_kueue_is_left_to_kueue():
    found = reading(worker(metadata={"labels": {KUEUE: "team"}}, runPolicy={"suspend": True}))

    assert found.spec.scheduling == Scheduling(queue="team")
    assert [problem.path for problem in found.warnings] == ["spec.runPolicy.suspend"]


def test_what_kubectl_get_adds_is_harmless():
    metadata = {
        "generateName": "mnist.v2-",
        "uid": "1",
        "managedFields": [{"fieldsV1": {"f:spec": {}}}],
        "labels": {"team": "vision"},
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
    }
    roles = {"Worker": {"metadata": {"creationTimestamp": None, "labels": {"a": "b"}}}}

    found = reading(manifest("TFJob", roles, metadata) | {"status": {"conditions": []}})

    assert (found.spec.name, found.spec.tags, found.warnings) == ("mnist-v2", ["team=vision"], [])
    assert (found.spec.roles[0].template.host_prefix, found.spec.roles[0].default.labels) == ("mnist-v2", {"a": "b"})


@pytest.mark.parametrize(
    ("document", "ending"),
    [
        (worker(metadata={"namespace": "kubeflow"}), "metadata.namespace"),
        (worker(metadata={"annotations": {"note": "x"}}), "metadata.annotations.note"),
        (worker(runPolicy={"managedBy": "x"}), "runPolicy.managedBy"),
        (worker(schedulingPolicy={"queue": "q"}), "spec.schedulingPolicy.queue"),
        (worker(schedulingPolicy={"minAvailable": 1}), "minAvailable"),
        (worker(schedulingPolicy={"minResources": {"cpu": "1"}}), "minResources"),
        (manifest("TFJob", {"Chief": 1}, successPolicy="AllWorkers"), "successPolicy"),
        (manifest("TFJob", {"Worker": {"pod": {"restartPolicy": "OnFailure"}}}), "template.spec.restartPolicy"),
        (manifest("TFJob", {"Worker": {"pod": {"hostname": "x"}}}), "template.spec.hostname"),
        (
            manifest("TFJob", {"Chief": {"restartPolicy": "Always"}, "PS": {"restartPolicy": "Always"}}),
            "Chief.restartPolicy",
        ),
        (manifest("TFJob", {"Worker": {"container": {"resources": {"limits": {"memory": "512m"}}}}}), "memory"),
        (manifest("PyTorchJob", {"Master": {"container": {"env": [{"name": "RANK", "value": "5"}]}}}), "env[0]"),
        (manifest("PyTorchJob", {"Worker": 1}, elasticPolicy={"metrics": [{"type": "Resource"}]}), "metrics"),
        (manifest("MPIJob", {"Launcher": 1}, sshAuthMountPath="/root/.ssh"), "sshAuthMountPath"),
        (manifest("MPIJob", {"Launcher": {"container": {"command": None, "args": ["mpirun"]}}}), "args"),
        (
            manifest("MPIJob", {"Launcher": 1, "Worker": {"replicas": 1, "container": {"command": ["/sbin/sshd"]}}}),
            "command",
        ),
    ],
)
def test_what_is_not_honoured_is_warned_of_by_name(document, ending):
    (path,) = warned(document)

    assert path.endswith(ending)


def test_params_are_refused():
    (error,) = refusal(reading, worker(), params={"lr": "1"})

    assert error.startswith("-P: lr: a manifest has no params")


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (manifest("MPIJob", {"Launcher": {"container": {"command": None}}}), "needs a command"),
        (manifest("PyTorchJob", {"Worker": 2}, elasticPolicy={"minReplicas": 3}), "waits for 3 replicas"),
    ],
)
def test_a_job_that_could_never_start_its_work_has_an_obstacle(document, words):
    (blocker,) = reading(document).blockers

    assert words in blocker.message


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (manifest("PyTorchJob", {"Worker": 2}), Completion()),
        (manifest("PyTorchJob", {"Worker": 2}, elasticPolicy={}), Completion(min_succeeded=1)),
        (manifest("PyTorchJob", {"Master": 1, "Worker": 2}, elasticPolicy={}), Completion()),
        (worker(enableDynamicWorker=True), Completion(min_failed=None)),
    ],
)
def test_the_workers_completion_follows_the_kinds_rule(document, expected):
    assert reading(document).spec.role("worker").completion == expected


def test_an_older_mxjobs_label_is_the_tuner_key():
    document = manifest("MXJob", {"Tuner": 1, "TunerServer": {"label": "2080ti"}})

    spec = reading(document | {"apiVersion": "kubeflow.org/v1beta1"}).spec

    assert spec.role("tunerserver").default.annotations == {"tuner-server-key": "2080ti"}


def _slots(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(child)


@given(
    st.sampled_from(sorted((EXAMPLES / "kubeflow").rglob("*.yaml"))),
    st.integers(0, 1000),
    st.sampled_from(
        [None, "", "x", 0, -1, 10**30, 0.5, True, [], [None], ["x"], [[]], [{}], {}, {"x": 1}, {"name": "x"}]
    ),
)
def test_any_value_in_any_place_is_read_or_refused_with_a_line(example, position, value):
    document = json.loads(json.dumps(yaml.safe_load(example.read_text())))
    slots = list(_slots(document))
    parent, key = slots[position % len(slots)]
    parent[key] = value

    try:
        problems = reading(document).warnings
    except InvalidSpec as error:
        problems = error.problems or pytest.fail("refused for no reason")

    assert all(problem.line and problem.path for problem in problems)


@pytest.mark.parametrize(("policy", "paths"), [("OnFailure", ["initContainers[0]", "containers[1]"]), ("Never", [])])
def test_containers_that_kubeflow_would_restart_and_we_do_not_are_warned_of(policy, paths):
    fetch, native, main, proxy = ({"name": name, "image": "i"} for name in ("fetch", "native", "tensorflow", "proxy"))
    pod = {"initContainers": [fetch, native | {"restartPolicy": "Always"}], "containers": [main, proxy]}
    found = warned(manifest("TFJob", {"Worker": {"restartPolicy": policy, "pod": pod}}))

    assert sorted(found) == sorted(f"spec.tfReplicaSpecs.Worker.template.spec.{path}" for path in paths)


@pytest.mark.parametrize(("command", "is_kept"), [([], False), (["/usr/sbin/sshd"], False), (["serve"], True)])
def test_a_probe_of_the_sshd_that_the_agent_replaces_is_removed_with_a_warning(command, is_kept):
    container = {"command": command, "livenessProbe": {"tcpSocket": {"port": 22}}}
    found = reading(manifest("MPIJob", {"Launcher": 1, "Worker": {"replicas": 1, "container": container}}))

    assert ("livenessProbe" in found.spec.role("worker").template.main) == is_kept
    assert any(warning.path.endswith("livenessProbe") for warning in found.warnings) != is_kept
