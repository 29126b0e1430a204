"""agent/init.sh, on repositories that the tests make."""

import base64
import functools
import os
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from polyaxon.backends.command import SCRIPTS
from tests.support.repositories import git, make_repository


def init(*words, **env):
    command = ["sh", SCRIPTS / "init.sh", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | env, check=False)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return make_repository(tmp_path_factory.mktemp("git") / "demo.git")


@pytest.mark.parametrize("flags", ["", "--depth 1"])
@pytest.mark.parametrize(("revision", "text"), [("", "second"), ("v1", "first"), ("other", "other"), ("HASH", "first")])
def test_a_clone_has_the_revision_that_is_asked_for(tmp_path, repository, flags, revision, text):
    revision = revision.replace("HASH", git(repository, "rev-parse", "v1"))
    done = init("clone", "init[0]", tmp_path / "a b/demo", f"file://{repository}", revision, flags, "")
    assert done.returncode == 0, done.stdout
    assert (tmp_path / "a b/demo/version.txt").read_text() == text


@pytest.mark.parametrize(("revision", "text"), [("", "second"), ("other", "other"), ("SHORT", "first")])
def test_a_clone_that_an_earlier_attempt_left_is_taken_to_the_revision(tmp_path, repository, revision, text):
    revision = revision.replace("SHORT", git(repository, "rev-parse", "--short", "v1"))
    for asked in ("v1", revision):
        done = init("clone", "init[0]", tmp_path / "demo", f"file://{repository}", asked, "", "")
        assert done.returncode == 0, done.stdout
    assert (tmp_path / "demo/version.txt").read_text() == text
    assert init("clone", "init[0]", tmp_path / "demo", f"file://{repository}/other", "", "", "").returncode == 1


def test_a_step_that_fails_is_named_and_the_command_never_starts(tmp_path, repository):
    done = init(
        "clone", "init[2]", tmp_path / "demo", repository, "nope", "", "", "exec", "", "touch", tmp_path / "ran"
    )
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith(f"Error: init[2] could not find the revision nope in {repository}: ")
    assert not (tmp_path / "ran").exists()


def test_a_file_is_written_as_it_is_and_the_command_starts_in_its_folder(tmp_path):
    text = '#!/bin/sh\necho "$(basename "$PWD") \\n %s" \'$HOME\' "$1"\n\n'
    done = init("write", "init[0]", tmp_path / "new/go", "+x", text, "exec", tmp_path / "new", "./go", "a b")
    assert (tmp_path / "new/go").read_text() == text
    assert done.stdout.split() == ["new", "%s", "$HOME", "a", "b"]


def test_a_copy_is_the_jobs_own_and_one_that_is_missing_is_named(tmp_path):
    (source := tmp_path / "earlier/data").mkdir(parents=True)
    (source / ".hidden").write_text("kept")
    (source / ".hidden").chmod(0o444)
    done = init(
        "copy", "init[0]", tmp_path / "to", source, "data", "copy", "init[1]", tmp_path / "x", source / "x", "x of #3"
    )
    assert (tmp_path / "to/.hidden").read_text() == "kept"
    assert (tmp_path / "to/.hidden").stat().st_mode & 0o200
    assert done.stdout == "Error: init[1] could not copy x of #3: there is no such file or folder\n"


class NeedsLogin(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(b"ada:s3cr:et").decode():
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        return self.end_headers()


def test_a_login_reaches_its_server_but_neither_the_clone_the_log_nor_the_command(tmp_path, repository):
    git(repository, "update-server-info")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(NeedsLogin, directory=repository)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, env = f"http://127.0.0.1:{server.server_port}/.git", {"no_proxy": "127.0.0.1", "LOGIN": "ada:s3cr:et"}
        done = init("clone", "init[0]", tmp_path / "demo", url, "", "", "LOGIN", "exec", "", "env", **env)
        refused = init("clone", "init[0]", tmp_path / "no", url.replace("//", "//ada:wr0ng@"), "", "", "", **env)
        server.shutdown()
    assert (tmp_path / "demo/version.txt").read_text() == "second"
    assert "s3cr" not in done.stdout + (tmp_path / "demo/.git/config").read_text()
    assert f"Error: init[0] could not clone {url}: " in refused.stdout
    assert "wr0ng" not in refused.stdout
