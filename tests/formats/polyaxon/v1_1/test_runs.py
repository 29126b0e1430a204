import pytest

from polyaxon.formats.summary import summarise
from polyaxon.spawners.plan import TEMPLATE_COMMAND
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.kinds import Kind
from polyaxon.spec.service import BASE_PATH, Service
from polyaxon.spec.workload import Restart
from tests.formats.polyaxon.v1_1.files import JOB, blockers, error, main, reading, spec, warnings

ROLE = "{container: {image: i, command: [train]}}"
DOCKERFILE = "runPatch: {init: [{dockerfile: {image: base, run: ['pip install {{ lib }}']}}]}"


def launch(workload):
    plan = make_plan(workload)
    return plan.dry_run(plan.replicas[0])


def test_a_job_is_one_pod_with_its_settings():
    found = spec("""
        name: train:v1
        termination: {maxRetries: 2, timeout: 60, ttl: 5}
        plugins: {logLevel: debug}
        isApproved: false
        run:
          kind: job
          connections: [data]
          environment: {labels: {team: a}, imagePullSecrets: [pull], priorityClassName: high, nodeName: n}
          volumes: [{name: scratch, emptyDir: {}}]
          sidecars: [{image: s}]
          init: [{container: {image: first}, connection: keys}]
          container: {image: i, volumeMounts: {name: scratch, mountPath: /s}, resources: {limits: {nvidia.com/gpu: 1}}}
    """)

    (role,), ends = found.roles, found.termination
    assert (found.kind, found.name, found.log_level) == (Kind.JOB, "train", "DEBUG")
    assert (ends.max_restarts, ends.timeout, ends.ttl) == (2, 60, 5)
    assert (found.scheduling.priority_class_name, found.scheduling.suspended) == ("high", True)
    assert (found.environment.connections, role.default.labels) == (["data", "keys"], {"team": "a"})
    assert [container["image"] for container in role.template.containers] == ["first", "i", "s"]
    assert (role.template.pod["imagePullSecrets"], role.template.pod["nodeName"]) == ([{"name": "pull"}], "n")
    assert (role.default.resources.devices("gpu"), launch(found).command) == (1, TEMPLATE_COMMAND)


def test_a_job_needs_no_image_but_something_to_run():
    assert "image" not in main("cmd: train")
    assert blockers("run: {kind: job}") == [
        "f.yaml:1: run: there is nothing to run; give the container an image or a command"
    ]


def test_a_volume_that_the_cluster_would_refuse_keeps_a_valid_file_from_running():
    assert blockers(f"{JOB}volumes: [{{name: v, secret: {{secretNam: s}}}}]") == [
        "f.yaml:2: run.volumes[0].secret.secretNam: unknown key; did you mean secretName?"
    ]


def test_kubeflows_kinds_run_under_its_runtimes():
    tensorflow = spec(
        f"run: {{kind: tfjob, chief: {ROLE}, ps: {ROLE}, worker: {ROLE}}}\ntermination: {{maxRetries: 1}}"
    )
    elastic = "elasticPolicy: {minReplicas: 1, maxReplicas: 2, rdvzBackend: etcd}"
    worker = "{replicas: 2, environment: {restartPolicy: OnFailure}, container: {image: i}}"
    pytorch = spec(
        f"run: {{kind: pytorchjob, nProcPerNode: 2, {elastic}, worker: {worker}}}\ntermination: {{maxRetries: 3}}"
    )
    mpi = spec(f"run: {{kind: mpijob, slotsPerWorker: 2, launcher: {ROLE}, worker: {{container: {{image: i}}}}}}")

    assert '"task": {"type": "chief"' in launch(tensorflow).env["TF_CONFIG"]
    assert (tensorflow.termination.max_restarts, tensorflow.termination.ttl) == (1, 0)
    assert {"PET_NPROC_PER_NODE": "2", "PET_RDZV_BACKEND": "etcd"}.items() <= launch(pytorch).env.items()
    assert (pytorch.roles[0].restart, pytorch.termination.max_replica_restarts) == (Restart.ON_FAILURE, 3)
    assert (make_plan(mpi).role_counts, mpi.runtime_options.slots_per_worker) == ({"launcher": 1, "worker": 1}, 2)


def test_a_ray_cluster_runs_its_entrypoint():
    found = spec("""
        run:
          kind: raycluster
          entrypoint: python tune.py
          runtimeEnv: {env_vars: {A: b}}
          head: {container: {image: ray}}
          workers: {small_group: {replicas: 2, container: {image: ray}}}
    """)

    assert (make_plan(found).role_counts, found.environment.env) == ({"master": 1, "worker": 2}, {"A": "b"})
    assert "'python tune.py' master-0 worker-0 worker-1" in launch(found).command


def test_a_service_is_served_under_a_prefix_only_if_it_asks_for_one():
    plain = spec("ports: [8501]\ncmd: serve")
    prefixed = spec("""
        termination: {culling: {timeout: 90}}
        run:
          kind: service
          ports: [80]
          rewritePath: true
          container: {image: i, args: ["{{ globals.ports[0] }}", "{{ globals.base_url }}"]}
    """)

    assert (plain.kind, plain.service) == (Kind.SERVICE, Service(ports=[8501]))
    assert prefixed.service == Service(ports=[80], base_path=BASE_PATH, strips_base_path=True)
    assert prefixed.roles[0].template.arguments == ["80", BASE_PATH]
    assert prefixed.termination.idle_timeout == 90


def test_a_runs_build_gives_its_image():
    found = spec(f"{JOB}params: {{lib: numpy}}\nbuild: {{hubRef: kaniko, cache: {{disable: true}}, {DOCKERFILE}}}")

    assert "image" not in found.roles[0].template.main
    assert (found.build.dockerfile, found.build.nocache) == ("/plx-context/artifacts/Dockerfile", True)
    assert "RUN pip install numpy\n" in found.build.init[0].content


def test_kaniko_alone_is_a_build():
    found = reading(
        f"hubRef: kaniko\n{DOCKERFILE}\nresources: {{cpu: 2}}\nconnections: [pip]", lib="x", destination="a:b"
    )

    build = found.spec.build
    assert (found.spec.kind, summarise(found)["kind"]) == (Kind.BUILD, "job")
    assert (build.settings.resources.cpu.requests, build.environment.connections) == (2, ["pip"])
    assert "params.destination: nothing is pushed there: the image goes to the project's registry" in str(
        found.warnings[0]
    )


def test_the_hubs_services_are_ours():
    board, lab, code = (
        spec("hubRef: tensorboard:multi-runs", uuids="3,4"),
        spec("hubRef: jupyterlab"),
        spec("hubRef: vscode"),
    )

    assert (board.kind, board.environment.outputs_refs) == (Kind.TENSORBOARD, ["experiments.3", "experiments.4"])
    assert board.roles[0].template is None
    assert spec("hubRef: vscode").service.ports == [8080]
    assert (lab.kind, lab.backend, "image" in lab.roles[0].template.main) == (Kind.NOTEBOOK, "lab", False)
    assert main("hubRef: notebook", image="mine")["image"] == "mine"
    assert code.kind is Kind.SERVICE
    assert code.roles[0].template.arguments[3:6] == ["code-server", "--auth=password", "--bind-addr=127.0.0.1:8080"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("run: {kind: daskcluster}", "run.kind: a daskcluster is not supported"),
        ("run: {kind: jobs}", "did you mean job?"),
        ("cmd: x\nenvironment: {nodeSelectors: {a: b}}", "run.environment.nodeSelectors: unknown key; did you mean"),
        ("cmd: x\nenvironment: {tolerations: 1}", "f.yaml:2: run.environment.tolerations: '1' is not a list"),
        ("cmd: x\nsidecars: [{args: [a]}]", "run.sidecars[0].image: missing or empty"),
        (f"run: {{kind: pytorchjob, wroker: {ROLE}, master: {ROLE}}}", "run.wroker: unknown key; did you mean worker?"),
        (
            f"run: {{kind: pytorchjob, master: {ROLE}}}\nrunPatch: {{replicas: 2}}",
            "f.yaml:2: run.master.replicas: a job",
        ),
        (
            "run:\n  kind: tfjob\n  worker:\n    container: {image: i, resources: {limits: {cpu: a}}}",
            "f.yaml:4: run.worker.container.resources.limits.cpu: 'a' is not a Kubernetes quantity",
        ),
        ("run: {kind: raycluster, head: {}}", "run.entrypoint: a Ray cluster here ends with its script"),
        (f"{JOB}build: {{hubRef: vscode}}", "build.hubRef: this is no builder"),
        ("hubRef: tensorboard", "a TensorBoard needs runs to show"),
        ("hubRef: tensorboard:path", "tensorboard:path is not supported"),
        ("hubRef: tensorboard\nparams: {uuid: 1}\nsidecars: [{image: i}]", "remove sidecars"),
        ("hubRef: jupyterlab\ncmd: x\ncontainer: {image: i}", "the platform starts this program itself"),
    ],
)
def test_what_cannot_run_is_refused_by_name(text, expected):
    assert expected in error(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("hooks: [{hubRef: slack, trigger: done}]", "hooks[0]: hooks are not run yet, so slack will not start"),
        ("queue: agent/gpu", "queue: this is ignored"),
        ("plugins: {docker: true, shm: true}", "plugins.docker: this is ignored"),
        ("termination: {culling: {timeout: 5}}", "only a service can be idle"),
    ],
)
def test_what_has_no_effect_is_warned_of(text, expected):
    (only,) = warnings(JOB + text)

    assert expected in only


def test_a_template_does_not_run():
    assert blockers(f"{JOB}template: {{enabled: true, fields: [a]}}") == [
        "f.yaml:2: template: this file is a template; fill in a, and remove this section"
    ]


@pytest.mark.parametrize(
    ("written", "destination"),
    [
        ("{value: 'a:b', connection: hub}", "a:b"),
        ("{value: {name: 'a:b', connection: hub}}", "a:b"),
        ("'a:{{ globals.uuid }}'", ""),
    ],
)
def test_a_build_keeps_a_destination_that_another_file_can_name(written, destination):
    found = reading(f"hubRef: kaniko\n{DOCKERFILE}\nparams: {{lib: x, destination: {written}}}")

    assert (found.spec.build.destination, len(found.warnings)) == (destination, 1)
