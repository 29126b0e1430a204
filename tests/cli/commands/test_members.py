import os
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_members_marks_and_the_audit_trail_on_the_command_line(own_platform):
    platform = own_platform()
    pk = platform.client.submit("vision", "{version: 1, kind: experiment, run: {cmd: 'true'}, tags: [old]}")["id"]
    issuing = [sys.executable, "manage.py", "token", "analyst", "--settings", "polyaxon.server.core.settings"]
    token = subprocess.check_output(issuing, env=os.environ | platform.env, text=True).strip()
    analyst = {"POLYAXON_HOST": platform.client.url, "POLYAXON_TOKEN": token}

    assert platform.json("project", "members", "add", "vision", "analyst", "--role", "viewer")["role"] == "viewer"
    assert platform.json("update", pk, "--bookmark", env=analyst)["bookmarked"] is True
    refused = platform.cli("update", pk, "--archive", env=analyst)
    assert refused.returncode == 2
    assert "needs the role member" in refused.stderr

    platform.json("project", "members", "set", "vision", "analyst", "member")
    changed = platform.json("update", pk, "--archive", "--add-tags", "a,b", "--remove-tags", "old", env=analyst)
    assert changed["archived"] is True
    assert changed["tags"] == ["a", "b"]
    members = platform.cli("project", "members", "ls", "vision").stdout
    assert members.splitlines()[-1].split()[:2] == ["analyst", "member"]
    assert platform.json("project", "members", "remove", "vision", "analyst")["removed"]

    audit = platform.cli("project", "audit", "vision", "--limit", 2)
    assert ["member_removed" in line for line in audit.stdout.splitlines()] == [False, True, False]
    assert audit.stderr == "These are the newest 2; --limit shows more.\n"
