"""No name that the client or the command line is given leads to another route."""

import pytest

from polyaxon.client import ApiError


def test_a_name_reaches_no_other_route(local):
    client, name = local.client, "with-odd-names"
    client.create_project(name)
    client.create_user("bystander")
    client.add_member(name, "bystander")
    pk = client.submit(name, "version: 1\nkind: experiment\nrun: {cmd: 'true'}")["id"]
    calls = [
        *(lambda odd=odd: client.remove_member(name, odd) for odd in ("..", ".", "", "../..", "%2E%2E", "x/..")),
        lambda: client.delete_project(f"{name}/members/bystander"),
        lambda: client.delete_entry("volume", f"../../projects/{name}"),
        lambda: client.delete(f"../projects/{name}"),
        lambda: client.bookmark(f"{pk}/?", remove=True),
    ]

    for call in calls:
        with pytest.raises(ApiError) as refusal:
            call()
        assert refusal.value.status == 404
    refused = local.cli("project", "delete", f"{name}/members/bystander")

    assert (refused.returncode, refused.stderr) == (2, f"There is no project '{name}/members/bystander'.\n")
    assert "bystander" in [member["username"] for member in client.members(name)]
    assert client.wait(pk)["status"] == "succeeded"
    client.delete_project(name)
