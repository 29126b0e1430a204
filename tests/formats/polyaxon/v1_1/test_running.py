"""Components and operations on a real server."""

import json

import pytest

from polyaxon.spec.service import BASE_PATH
from tests.formats.polyaxon.v1_1.files import sources
from tests.rig.waiting import wait_until
from tests.support.apps import Browser

pytestmark = [pytest.mark.slow, pytest.mark.extended]
SCALARS = "/data/plugin/scalars/tags"


@pytest.fixture
def run(platform, tmp_path):
    def submit(text, *words, env=None):
        (tmp_path / "f.yaml").write_text(sources(text)[0].text)
        result = platform.cli("run", "-f", "f.yaml", *words, "--wait", "--json", cwd=tmp_path, env=env)
        assert result.stdout, result.stderr
        experiment = json.loads(result.stdout)
        assert experiment["status"] == "succeeded", f"{experiment['message']}\n{platform.logs(experiment['id'])}"
        return experiment

    return submit


def test_a_param_takes_an_earlier_runs_value_as_data(platform, run):
    text = "two words; echo $(HOME)"
    first = run(
        "container: {image: 'python:3.11-slim', command: ['true']}\ninputs: [{name: text, type: str}]",
        "-P",
        f"text={text}",
    )

    second = run(f"""
        params:
          earlier: {{ref: runs.{first["id"]}, value: inputs.text, toEnv: EARLIER}}
        container: {{image: 'python:3.11-slim'}}
        cmd: printf '<%s>\\n' {{{{ earlier }}}} "$EARLIER"
    """)

    assert platform.logs(second["id"], "master-0").splitlines() == [f"<{text}>"] * 2
    assert second["params"] == {"earlier": text}


def test_the_roles_of_a_pytorchjob_share_a_patch(platform, run):
    job = run("""
        run:
          kind: pytorchjob
          master: {container: {image: 'python:3.11-slim'}}
          worker: {replicas: 2, container: {image: 'python:3.11-slim'}}
        runPatch:
          init: [{file: {filename: hello.sh, content: 'echo "$RANK of $WORLD_SIZE"; sleep 1'}}]
          container: {command: [sh, "{{ globals.artifacts_path }}/hello.sh"]}
    """)

    assert [platform.logs(job["id"], name).splitlines()[-1] for name in ("master-0", "worker-0", "worker-1")] == [
        "0 of 3",
        "1 of 3",
        "2 of 3",
    ]


def test_a_connection_brings_the_catalogues_entries_of_its_name(local, tmp_path):
    (tmp_path / "keys.env").write_text("REGION=north\n")
    (tmp_path / "data").mkdir()
    (tmp_path / "f.yaml").write_text('connections: [plx-store]\ncmd: echo "$REGION $POLYAXON_RUN_DATA_PATHS"')
    submit = ("run", "-f", tmp_path / "f.yaml", "--no-upload", "--wait")
    refused = local.cli(*submit)
    local.json("catalogue", "add", "config-map", "plx-store", "--file", tmp_path / "keys.env", "--all-projects")
    local.json("catalogue", "add", "volume", "plx-store", "--folder", tmp_path / "data", "--all-projects")

    job = local.json(*submit)

    assert "has nothing named plx-store in the catalogue" in refused.stderr
    assert local.logs(job["id"], "master-0").strip() == f'north {{"plx-store": "{tmp_path / "data"}"}}'


@pytest.fixture
def serve(platform, tmp_path):
    """Starts a file's service, and returns a browser that is signed in to it."""
    started = []

    def start(text, *words, env=None):
        (tmp_path / "f.yaml").write_text(sources(text)[0].text)
        started.append(pk := platform.json("run", "-f", tmp_path / "f.yaml", *words, env=env)["id"])
        return Browser(platform.json("link", pk)["link"]).sign_in().http

    yield start
    for pk in started:
        platform.json("stop", pk)


def test_a_service_is_reached_under_its_base_url(serve):
    http = serve("""
        run:
          kind: service
          ports: [8431]
          rewritePath: true
          init: [{file: {filename: base.txt, content: "{{ globals.base_url }}"}}]
          container:
            image: python:3.11-slim
            workingDir: "{{ globals.artifacts_path }}"
            command: [python3, -m, http.server, "{{ globals.ports[0] }}"]
    """)

    assert http.get(f"{BASE_PATH}/base.txt").text == BASE_PATH


@pytest.mark.frameworks
def test_the_hubs_jupyterlab_opens(serve, framework_path):
    http = serve("hubRef: jupyterlab", "-P", "image=jupyter:test", env={"PATH": framework_path("jupyter")})

    assert "JupyterLab" in http.get("/lab").text


@pytest.mark.frameworks
def test_a_ray_cluster_has_its_nodes(platform, run, framework_path):
    job = run(
        """
        run:
          kind: raycluster
          entrypoint: python3 -c "import ray; ray.init(); print(len(ray.nodes()), 'nodes')"
          head: {container: {image: "rayproject/ray:2.61.0-py312"}}
          workers: {small: {container: {image: "rayproject/ray:2.61.0-py312"}}}
        """,
        env={"PATH": framework_path("ray")},
    )

    assert "2 nodes" in platform.logs(job["id"], "master-0")


def test_the_roles_of_a_tfjob_are_in_its_tf_config(platform, run):
    job = run("""
        run:
          kind: tfjob
          chief: {container: {image: 'python:3.11-slim'}}
          worker: {replicas: 2, container: {image: 'python:3.11-slim'}}
        runPatch:
          container: {command: [sh, -c, 'echo "$TF_CONFIG"; sleep 1']}
    """)

    config = json.loads(platform.logs(job["id"], "worker-1").splitlines()[-1])
    assert config["task"] == {"type": "worker", "index": 1}
    assert {role: len(hosts) for role, hosts in config["cluster"].items()} == {"chief": 1, "worker": 2}


@pytest.mark.frameworks
def test_an_mpijobs_launcher_starts_a_rank_on_each_worker(platform, run, framework_path):
    job = run(
        """
        run:
          kind: mpijob
          slotsPerWorker: 1
          launcher:
            container:
              image: horovod/horovod:0.28.1
              command: [mpirun, -np, "2", sh, -c, 'echo "rank $PMI_RANK$OMPI_COMM_WORLD_RANK"']
          worker: {replicas: 2, container: {image: "horovod/horovod:0.28.1"}}
        """,
        env={"PATH": framework_path("horovod")},
    )

    assert {"rank 0", "rank 1"} <= set(platform.logs(job["id"], "launcher-0").splitlines())


@pytest.mark.frameworks
def test_the_hubs_tensorboard_shows_a_run_by_its_uuid(platform, run, serve, framework_path):
    env = {"PATH": framework_path("jupyter")}
    job = run(
        """
        container: {image: "jupyter:test"}
        cmd: |
          python - <<END
          from tensorboard.summary import Writer
          writer = Writer("{{ globals.run_outputs_path }}/train")
          writer.add_scalar("loss", 0.5, step=1)
          writer.close()
          print("{{ globals.uuid }}")
          END
        """,
        env=env,
    )
    uuid = platform.logs(job["id"], "master-0").split()[-1]

    http = serve("hubRef: tensorboard", "-P", f"uuid={uuid}", "-P", "image=jupyter:test", env=env)

    wait_until(lambda: any("loss" in tags for tags in http.get(SCALARS).json().values()), "the run's curve")
