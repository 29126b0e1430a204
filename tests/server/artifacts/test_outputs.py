import io
import tarfile

import pytest
from rest_framework.test import APIClient

from polyaxon.agent.files.archive import REMOVED
from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment

pytestmark = pytest.mark.usefixtures("database")


class Run:
    """A running experiment, whose pods the test stands in for."""

    def __init__(self, experiment, user):
        Experiment.objects.update(progress={"on_backend": True})
        self.experiment, self.user, self.route = experiment, user, f"/api/v1/experiments/{experiment.pk}/outputs/"

    def save(self, job, files, client=None):
        """A file's content is text; None removes it; a TarInfo is sent as it is."""
        body = io.BytesIO()
        with tarfile.open(fileobj=body, mode="w") as archive:
            for name, content in files.items():
                member = content if isinstance(content, tarfile.TarInfo) else tarfile.TarInfo(name)
                data = content.encode() if isinstance(content, str) else b""
                member.size, member.pax_headers = len(data), {REMOVED: "1"} if content is None else {}
                archive.addfile(member, io.BytesIO(data))
        client = client or APIClient(headers={"Authorization": f"Bearer {job_token(self.experiment)}"})
        return client.post(f"{self.route}?job={job}", body.getvalue(), content_type="application/x-tar")

    def files(self):
        paths = [file["path"] for file in self.user.get(self.route).json()["results"]]
        return {path: self.user.get(f"{self.route}preview/", {"path": path}).json()["text"] for path in paths}


@pytest.fixture
def run(submit, ada):
    return Run(submit(workers=2), ada)


def link(name, target):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = tarfile.SYMTYPE, target
    return member


@pytest.mark.parametrize("order", [("master-0", "worker-0"), ("worker-0", "master-0")])
def test_the_masters_files_win_whoever_saves_first(run, order):
    sent = {
        "master-0": {"model": "m", "file": "m", "folder/a": "m"},
        "worker-0": {"model": "w", "file/a": "w", "folder": "w", "own": "w"},
    }
    for job in order:
        assert run.save(job, sent[job]).status_code == 204
    run.save("worker-1", {"model": None})

    assert run.files() == sent["master-0"] | {"own": "w"}


def test_in_a_later_attempt_a_worker_changes_its_own_files_and_those_that_the_master_gave_up(run):
    run.save("master-0", {"model": "m", "best": "m", "dropped": "m"})
    run.save("worker-0", {"shard": "old"})
    run.experiment.attempt = 2
    run.experiment.save(update_fields=["attempt"])

    run.save("master-0", {"dropped": None})
    run.save("worker-0", {"model": "w", "best": None, "shard": "new", "dropped": "w"})

    assert run.files() == {"model": "m", "best": "m", "shard": "new", "dropped": "w"}


@pytest.mark.parametrize("member", ["../escape", "/escape", "a/../../escape", link("l", "/"), link("a/l", "../..")])
def test_nothing_is_saved_outside_the_folder(run, settings, member):
    response = run.save("master-0", {"": member} if isinstance(member, tarfile.TarInfo) else {member: "x"})

    assert response.status_code == 400
    assert list(settings.STORAGE_ROOT.parent.rglob("*")) == []


def test_only_its_own_jobs_write(run, ada):
    assert run.save("master-0", {"a": "x"}, client=ada).status_code == 403
    assert "has no job 'worker-9'" in run.save("worker-9", {"a": "x"}).json()["detail"]
    assert run.files() == {}


def test_the_list_comes_in_pages_and_by_folder(run, ada):
    paths = ["a-b", "a/b/c", "a/d%20", "a/é", "a0", "b"]
    run.save("master-0", dict.fromkeys(paths, "x"))

    def listed(**query):
        page = ada.get(run.route, {"limit": 1, **query}).json()
        while True:
            yield from (file["path"] for file in page["results"])
            if not page["next"]:
                return
            page = ada.get(page["next"]).json()

    assert list(listed()) == paths
    assert list(listed(path="a/")) == paths[1:4]
    assert list(listed(path="b")) == ["b"]
    assert ada.get(run.route, {"path": "c"}).json() == {"detail": "There is no output 'c'."}


@pytest.mark.parametrize(
    ("name", "content_type", "disposition"),
    [
        ("page.html", "application/octet-stream", 'attachment; filename="page.html"'),
        ("plot.svg", "application/octet-stream", 'attachment; filename="plot.svg"'),
        ("plot.png", "image/png", 'inline; filename="plot.png"'),
        ('a"\nb', "application/octet-stream", 'attachment; filename="a\\"_b"'),
    ],
)
def test_a_file_is_never_served_as_a_page(run, ada, name, content_type, disposition):
    run.save("master-0", {name: "<script>"})

    headers = ada.get(f"{run.route}file/", {"path": name, "offset": 3}).headers

    assert (headers["Content-Type"], headers["Content-Disposition"]) == (content_type, disposition)
    assert headers["Content-Security-Policy"].split(";")[0] == "sandbox"
    assert headers["Content-Length"] == "5"


def test_a_preview_is_the_start_of_a_text_and_nothing_of_other_files(run, ada):
    run.save("master-0", {"long": "x" * 100_000, "binary": "\0"})

    long, binary = (ada.get(f"{run.route}preview/", {"path": path}).json() for path in ("long", "binary"))

    assert len(long["text"]) == 65536
    assert long["truncated"] is True
    assert long["size"] == 100_000
    assert binary["text"] is None


def test_a_link_is_listed_with_where_it_leads(run):
    run.save("master-0", {"model": "m", "empty": "", "last": link("last", "model")})

    listed = {file["path"]: file["link"] for file in run.user.get(run.route).json()["results"]}
    assert listed == {"model": None, "empty": None, "last": "model"}
