import os
import tarfile
import tempfile

import pytest

from polyaxon.client.packing import Packer, PackingError
from polyaxon.spec.omissions import condensed, summary
from tests.agent.files.test_credentials import KEY

SECRETS = {".env": "", "conf/.env.prod": "", ".aws/config": "", ".aws/credentials": "", "deploy": KEY.format("")}


def folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


def pack(root, **options):
    packer = Packer(root, 500 * 10**6, **options)
    with tempfile.TemporaryFile() as archive:
        digest = packer.pack(archive)
        with tarfile.open(fileobj=archive) as members:
            return digest, {member.name: member for member in members if not member.isdir()}, packer.left_out


def test_git_environments_the_home_and_what_is_ignored_are_left_out(tmp_path):
    ignored = {".gitignore": "*.ckpt\ndata/\n", "sub/.gitignore": "!keep.ckpt\n", "a.ckpt": "", "data/x": ""}
    never = {".git/HEAD": "", "env/pyvenv.cfg": "", "env/lib": "", "home/token": ""}
    root = folder(tmp_path, {"train.py": "", "sub/keep.ckpt": "", **ignored, **never})

    _, members, _ = pack(root, leave_out=[root / "home"])

    assert sorted(members) == [".gitignore", "sub/.gitignore", "sub/keep.ckpt", "train.py"]


def test_polyaxonignore_replaces_gitignore(tmp_path):
    _, members, _ = pack(folder(tmp_path, {".gitignore": "a", ".polyaxonignore": "\ufeffb\r\n.*", "a": "", "b": ""}))

    assert list(members) == ["a"]


@pytest.mark.parametrize(
    ("ignore_file", "text", "uploaded"),
    [
        (".gitignore", "!.env\n!deploy", []),
        (".polyaxonignore", "", []),
        (".polyaxonignore", "*\n!*\n!.env*\n!conf/\n!**/*\n!/.env.prod", []),
        (".polyaxonignore", "\ufeff!.env\r\n!/deploy \r\n", [".env", "deploy"]),
        (".polyaxonignore", "!conf/.env.prod\n!.aws/config", [".aws/config", "conf/.env.prod"]),
        (".polyaxonignore", "!.aws/", [".aws/config", ".aws/credentials"]),
        (".polyaxonignore", "!.aws/\ncredentials", [".aws/config"]),
    ],
)
def test_credentials_are_packed_only_if_polyaxonignore_asks_by_name(tmp_path, ignore_file, text, uploaded):
    _, members, _ = pack(folder(tmp_path, {**SECRETS, ignore_file: text}))

    assert sorted(members.keys() - {ignore_file}) == uploaded


def test_one_line_says_what_is_left_out_and_why(tmp_path):
    images = {f"images/{n}.jpg": "" for n in range(30)}
    others = {
        ".gitignore": ".env\n*.jpg\ndata/\n",
        "data/x": "",
        "a\nb.jpg": "",
        ".venv/pyvenv.cfg": "",
        ".git/HEAD": "",
    }

    _, _, left_out = pack(folder(tmp_path, SECRETS | images | others))

    assert summary(condensed(left_out)) == (
        "Not uploaded: .aws/, .env, deploy, conf/.env.prod (credentials); a?b.jpg, data/, images/*.jpg (ignored);"
        " .venv/ (Python environments)."
    )


def test_the_digest_follows_content_and_mode_but_not_time(tmp_path):
    script = folder(tmp_path, {"run.sh": "echo"}) / "run.sh"
    first, _, _ = pack(tmp_path)
    os.utime(script, (1, 1))
    assert pack(tmp_path)[0] == first

    script.chmod(0o700)
    digest, members, _ = pack(tmp_path)
    assert digest != first
    assert members["run.sh"].mode == 0o700


def test_a_link_stays_a_link_unless_it_leaves_the_folder(tmp_path):
    root = folder(tmp_path / "code", {"lib/a.py": ""})
    (root / "inside").symlink_to(root / "lib/a.py")
    (root / "outside").symlink_to(tmp_path)

    _, members, left_out = pack(root)

    assert members["inside"].linkname == "lib/a.py"
    assert left_out == {"outside": "link"}


def test_over_the_limit_the_largest_files_are_named(tmp_path):
    with (tmp_path / "weights.bin").open("wb") as sparse:
        sparse.truncate(501 * 10**6)

    with pytest.raises(PackingError, match=r"the limit is 500 MB. The largest files are weights.bin \(501 MB\)"):
        pack(tmp_path)
