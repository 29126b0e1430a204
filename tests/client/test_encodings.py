"""Ignore files and .env files, as Notepad and PowerShell save them."""

import pytest

from polyaxon.client.ignore_files import IgnoreFile, is_ignored
from polyaxon.client.variables import collect_variables

pytestmark = pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])


def test_an_ignore_file_reads_the_same_however_it_was_saved(encoding):
    rules = [IgnoreFile.parse(".polyaxonignore", "données/\r\n*.pt\r\n".encode(encoding))]
    assert [path for path in ("données/", "model.pt", "train.py") if not is_ignored(path, rules)] == ["train.py"]


def test_an_env_file_reads_the_same_however_it_was_saved(encoding, tmp_path):
    (tmp_path / ".env").write_bytes('CITY=Zürich\r\nTEXT="a\r\nb"\r\n'.encode(encoding))
    assert collect_variables([], [tmp_path / ".env"]) == {"CITY": "Zürich", "TEXT": "a\nb"}
