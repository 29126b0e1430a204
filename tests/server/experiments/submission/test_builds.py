"""Which build a submission gets. No builder runs: the tests end the builds themselves."""

import hashlib
import io
import json
import tarfile
from dataclasses import replace

import pytest

from polyaxon.agent.files.folder import Entry
from polyaxon.backends.base import Unavailable
from polyaxon.backends.kubernetes.backend import KubernetesBackend
from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.artifacts import outputs
from polyaxon.server.catalogue.models import Entry as CatalogueEntry
from polyaxon.server.experiments import actions, backends, builder
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment, storage
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.experiments.submission.creation import create
from polyaxon.server.experiments.submission.resolution import resolve
from polyaxon.server.experiments.submission.submit import Submission, read
from polyaxon.server.experiments.submission.validation import validate
from polyaxon.server.projects.models import Project
from polyaxon.server.scheduler.reconciler import reconcile
from polyaxon.spec.problems import Source
from tests.builds.archives import packed
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.usefixtures("database")

STEPS = {"image": "base", "build_steps": ["pip install -r requirements.txt"]}
FILES = {"requirements.txt": "numpy", "train.py": ""}


class NoCluster:
    def list_everywhere(self, *args):
        raise Unavailable("there is no cluster")

    list = list_everywhere


@pytest.fixture(autouse=True)
def on_kubernetes(settings, monkeypatch):
    settings.BACKEND, settings.REGISTRY, settings.JOB_API_URL = "kubernetes", "registry.test/ml", "http://server.test"
    monkeypatch.setattr(
        backends, "_kubernetes", lambda: KubernetesBackend(NoCluster(), backends.cluster_config("test"), storage())
    )


@pytest.fixture
def post(ada):
    def send(content, files=FILES, project="ada", route="experiments", client=ada):
        archive = packed(files)
        digest = hashlib.sha256(archive).hexdigest()
        client.put(f"/api/v1/code/{digest}/", archive, content_type="application/gzip")
        return client.post(f"/api/v1/projects/{project}/{route}/", {"content": content, "code": digest}, "json")

    return send


@pytest.fixture
def run(post):
    return lambda build=STEPS, **options: stored(post(polyaxonfile("true", build=build), **options))


def stored(response):
    assert response.status_code == 201, response.json()
    return Experiment.objects.get(pk=response.json()["id"])


def build_file(**keys):
    return json.dumps({"version": 1, "kind": "build", **keys})


def build_of(run):
    return run.dependencies.get().upstream


def succeed(build, result=None):
    image = f"registry.test/ml/ada@sha256:{build.pk:064}"
    content = (image if result is None else result).encode()
    outputs.store_of(build.outputs).put(Entry("image", len(content)), io.BytesIO(content))
    build.image = builder.image_if_any(build)
    build.save(update_fields=["image"])
    end(build, Status.SUCCEEDED)
    return image


def end(experiment, status, message=""):
    set_condition(experiment, Condition(status, Reason.COMPLETED, message))


def reconciled(experiment):
    reconcile(experiment.pk)
    return Experiment.objects.get(pk=experiment.pk)


def pod_of(experiment):
    return Manifests(gang_of(experiment), backends.cluster_config("test")).pod(experiment.plan.replicas[0])["spec"]


def test_a_run_waits_for_its_build_and_then_has_the_digest_and_its_variables_once(run):
    waiting = reconciled(run(STEPS | {"env_vars": [["PATH", "/x:$PATH"]]}))
    assert (waiting.status, waiting.reason) == ("building", "waiting_for_build")
    assert "/x:" not in pod_of(build_of(waiting))["containers"][0]["command"][-1]

    image = succeed(build_of(waiting))

    main = pod_of(reconciled(waiting))["containers"][0]
    assert main["image"] == image
    assert "/x:" not in main["command"][-1]


def test_a_run_says_what_keeps_its_build_from_starting(run):
    build = build_of(waiting := run())
    set_condition(build, Condition(Status.STARTING, Reason.IMAGE_PULL, "cannot pull the image buildah"))
    assert reconciled(waiting).message == f"the build of its image, #{build.pk}, is starting: {build.message}"

    set_condition(build, Condition(Status.RUNNING, Reason.STARTED, ""))
    assert reconciled(waiting).message.startswith(f"#{build.pk} builds its image")


def test_a_restart_on_another_backend_says_so(run, settings):
    origin = run({"image": "base"})
    settings.BACKEND = "local"

    assert (
        f"#{origin.pk} ran on the kubernetes backend, and this runs on local"
        in reruns.restart(origin, origin.user).notes
    )


def test_an_image_with_no_steps_needs_no_build_and_no_registry(run, settings):
    settings.REGISTRY = None

    experiment = run({"image": "base", "env_vars": [["A", "b"]]})

    assert Experiment.objects.count() == 1
    assert "export A" in pod_of(experiment)["containers"][0]["command"][-1]


def test_the_builder_has_only_the_files_that_were_hashed(run):
    with build_of(run()).code.open() as content, tarfile.open(fileobj=content) as archive:
        assert archive.getnames() == ["requirements.txt"]


def test_a_build_is_shared_while_it_runs_and_afterwards_but_not_between_projects(run):
    build = build_of(run())
    assert build_of(run(files=FILES | {"train.py": "changed"})) == build
    succeed(build)
    Project.objects.create(name="other", owner=build.user)

    assert build_of(run()) == build
    assert build_of(run(files={"requirements.txt": "scipy"})) != build
    assert build_of(run(project="other")) != build


@pytest.mark.parametrize(
    "spoil",
    [
        lambda build: end(build, Status.FAILED),
        lambda build: end(build, Status.STOPPED),
        actions.stop,
        actions.suspend,
        actions.delete,
        lambda build: succeed(build, result="no digest"),
    ],
    ids=["failed", "stopped", "being stopped", "suspended", "being deleted", "no result"],
)
def test_a_build_that_gives_no_image_is_no_cache_hit(run, spoil):
    build = build_of(run())
    spoil(build)

    assert build_of(run()).pk != build.pk


def test_nocache_builds_anew_and_later_runs_take_the_newer_image(run):
    succeed(older := build_of(run()))
    succeed(newer := build_of(run(STEPS | {"nocache": True})))

    assert older != newer == build_of(run())


@pytest.mark.parametrize(("nocache", "in_group", "expected"), [(False, False, 1), (True, False, 2), (True, True, 1)])
def test_submissions_at_the_same_time_and_a_groups_trials_share_a_build(run, nocache, in_group, expected):
    group = run({"image": "base"})
    content = polyaxonfile("true", build=STEPS | {"nocache": nocache})
    read_alike = (read(group.project, group.user, Submission([Source("file", content)])) for _ in range(2))
    drafts = [validate(resolve(replace(draft, parent=group if in_group else None))) for draft in read_alike]

    trials = [create(draft, "submitted") for draft in drafts]

    assert len({build_of(trial) for trial in trials}) == expected


def test_a_group_builds_once_before_its_first_trial(post):
    hptuning = {"matrix": {"x": {"values": [1, 2]}}, "concurrency": 2}
    post(polyaxonfile("echo {{ x }}", kind="group", build=STEPS | {"nocache": True}, hptuning=hptuning))
    group = Experiment.objects.get(kind="group")
    assert reconciled(group).status == "building"
    assert group.children.count() == 0

    image = succeed(build_of(group))

    assert [trial.image for trial in reconciled(group).children.all()] == [image, image]
    assert Experiment.objects.filter(kind="build").count() == 1


def test_resume_keeps_the_image_and_restart_heeds_nocache(run):
    origin = run(STEPS | {"nocache": True})
    image = succeed(build_of(origin))
    end(origin := reconciled(origin), Status.FAILED)

    resumed, restarted = reruns.resume(origin, origin.user), reruns.restart(origin, origin.user)

    assert resumed.image == image
    assert resumed.dependencies.count() == 0
    assert build_of(restarted) != build_of(origin)


def test_an_explicit_build_serves_by_its_inputs_its_name_and_its_id(post, run):
    build = stored(post(build_file(name="tools", **STEPS)))

    assert {build_of(run(section)) for section in (STEPS, {"ref": "tools"}, {"ref": build.pk})} == {build}


@pytest.mark.parametrize("spoil", [lambda b: end(b, Status.FAILED), lambda b: end(b, Status.STOPPED), actions.stop])
def test_a_name_passes_over_a_newer_build_that_makes_no_image(post, run, spoil):
    succeed(good := stored(post(build_file(name="tools", **STEPS))))
    spoil(stored(post(build_file(name="tools", **STEPS))))

    assert build_of(run({"ref": "tools"})) == good


def test_steps_on_a_ref_wait_for_it_and_build_again_when_the_name_moves(post, run):
    section = {"ref": "tools", "build_steps": ["true"]}
    base = stored(post(build_file(name="tools", **STEPS)))
    on_top = build_of(run(section))
    image = succeed(base)

    assert gang_of(reconciled(on_top)).env["POLYAXON_BUILD_FROM"] == image
    post(build_file(name="tools", **STEPS))
    assert build_of(run(section)) != on_top


def test_a_restart_finds_its_ref_in_another_project(post, run):
    base = stored(post(build_file(name="tools", **STEPS)))
    succeed(base)
    moved = run({"ref": "tools"})
    Experiment.objects.filter(pk=base.pk).update(project=Project.objects.create(name="shared", owner=base.user))
    with_steps = run({"ref": "shared/tools", "build_steps": ["true"]})

    assert build_of(reruns.restart(moved, moved.user)) == base
    assert build_of(reruns.restart(with_steps, moved.user)) == build_of(with_steps)


def test_a_ref_is_a_build_that_the_submitter_may_use_and_that_has_not_failed(post, run, outsider):
    build, no_build = stored(post(build_file(name="tools", **STEPS))), run({"image": "base"})

    def refusal(ref, **options):
        return post(polyaxonfile("true", build={"ref": ref}), **options).json()["detail"]

    assert "there is no build" in refusal(build.pk, project="mallory", client=outsider)
    assert "there is no build" in refusal("ada/tools", project="mallory", client=outsider)
    assert "there is no build" in refusal(no_build.pk)
    end(build, Status.FAILED)
    assert f"#{build.pk} has failed" in refusal("tools")


@pytest.mark.parametrize(
    ("build", "registry", "words"),
    [
        (STEPS, None, "set POLYAXON_REGISTRY"),
        ({"dockerfile": "Dockerfile"}, "r", "the uploaded code has no file Dockerfile"),
        ({"dockerfile": "../Dockerfile"}, "r", "no path inside the uploaded code"),
        (STEPS | {"context": "train.py"}, "r", "the uploaded code has no folder train.py"),
        (STEPS | {"build_inputs": ["train.py", "data/*"]}, "r", "build_inputs: the uploaded code has no data/*"),
        (STEPS | {"environment": {"secret_refs": ["x"]}}, "r", "has no secret named x"),
    ],
)
def test_a_build_that_cannot_work_is_refused_at_submission(post, settings, build, registry, words):
    settings.REGISTRY = registry

    response = post(polyaxonfile("true", build=build))

    assert response.status_code == 400
    assert Experiment.objects.count() == 0
    assert words in response.json()["detail"]


def test_kaniko_and_a_step_that_reads_everything_get_notes(run):
    notes = run({"image": "base", "build_steps": ["pip install ."], "backend": "kaniko"}).notes

    assert "built with Buildah" in notes[0]
    assert "reads the whole code folder" in notes[1]
    assert "the step 'pip install .' may read any file; to narrow that, list the files under build_inputs" in notes[1]
    assert run({"image": "base", "build_steps": ["pip install ."], "build_inputs": []}).notes == []


def test_what_waits_fails_with_its_build(run):
    waiting = run()
    end(build := build_of(waiting), Status.FAILED, "no such package")

    failed = reconciled(waiting)

    assert (failed.status, failed.reason) == ("failed", "build_failed")
    assert failed.message == f"the build of its image, #{build.pk}, failed: no such package"


def test_a_build_stops_with_the_last_run_that_waits_unless_it_was_submitted_itself(post, run):
    explicit = stored(post(build_file(name="tools", image="base")))
    runs = [run(), run(), run({"ref": "tools"})]
    wishes = []

    for waiting in runs:
        actions.stop(waiting)
        wishes.append(build_of(reconciled(waiting)).desired_state)

    assert wishes == ["run", "stop", "run"]
    assert build_of(runs[2]) == explicit


@pytest.mark.parametrize("privileged", [False, True])
def test_the_builder_has_its_own_resources_and_privileges_only_by_choice(post, run, settings, privileged):
    settings.PRIVILEGED_BUILDS = privileged
    section = STEPS | {"environment": {"resources": {"cpu": {"requests": 3}}, "node_selector": {"pool": "builds"}}}
    waiting = run(section)

    for build in (build_of(waiting), stored(post(build_file(build=section)))):
        pod = pod_of(build)
        main = pod["containers"][0]
        assert main["image"] == settings.BUILDER_IMAGE
        assert pod["nodeSelector"] == {"pool": "builds"}
        assert main["resources"]["requests"]["cpu"] == "3"
        assert main.get("securityContext") == ({"privileged": True} if privileged else None)
    assert not {"securityContext", "nodeSelector"} & {*pod_of(waiting), *pod_of(waiting)["containers"][0]}


def test_push_credentials_and_their_prefix_are_for_the_projects_that_were_granted_them(run):
    granted = Project.objects.create(name="granted", owner=User.objects.get(username="ada"))
    location = {"secret": "keys", "prefix": "http://own.test:5000"}
    CatalogueEntry.objects.create(kind="registry", name="own", location=location).projects.add(granted)

    own, other = (gang_of(build_of(run(project=name))) for name in ("granted", "ada"))

    assert list(own.container.secret_folders.values()) == ["keys"]
    assert other.container.secret_folders == {}
    assert [
        (gang.env["POLYAXON_BUILD_REPOSITORY"], gang.env["POLYAXON_BUILD_PLAIN_HOST"]) for gang in (own, other)
    ] == [
        ("own.test:5000/granted", "own.test:5000"),
        ("registry.test/ml/ada", ""),
    ]


def test_a_dry_run_never_shows_the_base_image_for_a_built_one(post):
    image = succeed(stored(post(build_file(name="tools", **STEPS))))

    def shown(build):
        objects = post(polyaxonfile("true", build=build), route="dry-run").json()["items"]
        return objects[-1]["spec"]["containers"][0]["image"]

    assert shown(STEPS) == "IMAGE-NOT-BUILT-YET"
    assert shown({"ref": "tools"}) == image
    assert shown({"image": "base"}) == "base"


def kaniko(destination):
    init = [{"dockerfile": {"image": "base", "run": ["make"]}}]
    return json.dumps({"hubRef": "kaniko", "params": {"destination": destination}, "runPatch": {"init": init}})


@pytest.mark.parametrize(
    ("destination", "named", "is_built"),
    [
        ("trainer:v1", "trainer:v1", True),
        ("trainer:v1", "registry.test/ml/trainer:v1", True),
        ("trainer:v1", "hub.test/acme/trainer:v1", False),
        ("pytorch", "pytorch/pytorch", False),
        ("acme/trainer", "acme/trainer:latest", True),
        ("trainer:v1", "trainer:v2", False),
        ("trainer:v1", "my-trainer:v1", False),
    ],
)
def test_a_component_that_names_a_destination_gets_the_newest_image_built_for_it(post, destination, named, is_built):
    images = [f"registry.test/ml/ada@sha256:{digit * 64}" for digit in "123"]
    for image, status in zip(images, (Status.SUCCEEDED, Status.SUCCEEDED, Status.FAILED), strict=True):
        Experiment.objects.filter(pk=stored(post(kaniko(destination))).pk).update(status=status, image=image)

    job = stored(post(json.dumps({"container": {"image": named, "command": ["train"]}})))

    assert job.spec.roles[0].template.main["image"] == (images[1] if is_built else named)
    assert any("is pulled as written" in warning for warning in job.warnings) is ("/" in named and not is_built)
