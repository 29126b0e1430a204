import pytest

from polyaxon.spawners.registry import make_plan
from polyaxon.spec.workload import Completion
from tests.formats.samples import RUN, error, reading, warnings
from tests.spawners.gangs import launches

ROLES = """
    params: {n: 3}
    roles:
      store:
        image: redis:7
        cmd: redis-server \\
          --port 1
        completion: {min_failed: -1}
      actor:
        count: "{{ n }}"
        resources: {cpu: {requests: 1}}
        node_selector: {disk: hdd}
        by_index: [{index: 2, node_selector: {disk: ssd}}]
        completion: {min_failed: 2, min_succeeded: 3}
      spare: {count: 0}
    run: {cmd: train}
"""


def test_each_role_has_its_own_count_command_image_settings_and_policy():
    found = reading(ROLES)
    plan = make_plan(found.spec)

    assert [(role.name, role.count, role.image, role.completion) for role in found.spec.roles] == [
        ("store", 1, "redis:7", Completion(min_failed=None)),
        ("actor", 3, None, Completion(min_failed=2, min_succeeded=3)),
    ]
    assert [launch.command for launch in launches(plan).values()] == ["redis-server --port 1", *["train"] * 3]
    assert [replica.settings.node_selector.get("disk") for replica in plan.replicas] == [None, "hdd", "hdd", "ssd"]
    assert plan.total_resources.as_json() == {"cpu": {"requests": 3}}
    assert (found.commands, found.warnings) == (["store: redis-server --port 1\nactor: train"], [])


def test_only_a_role_without_a_command_needs_run():
    found = reading("roles:\n  a: {cmd: x}\n  b: {count: 2}")

    assert list(map(str, found.blockers)) == [
        "f.yaml:5: roles.b: this role has nothing to run; give it a `cmd`, or add `run:` for all"
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("roles: {Worker: {count: 1}}", "roles.Worker: 'Worker' is not a role's name"),
        ("roles: {a: {count: 0}}", "roles: no role has a replica"),
        ("roles: {a: {count: 10001}}", "roles: this makes 10,001 replicas in all"),
        ("roles: {a: {cmd: ''}}", "roles.a.cmd: the command is empty"),
        ("roles: {a: {min_failed: 1}}", "roles.a.min_failed: unknown key here; move it under completion:"),
        ("roles: {a: {completion: {min_failed: -2}}}", "roles.a.completion.min_failed: '-2' is out of range"),
        ("roles: {a: {by_index: [{index: 1}]}}", "roles.a.by_index[0].index: 1 is out of range, since count is 1"),
        ("environment: {replicas: {n_workers: 1}}\nroles: {a: {}}", "environment.replicas: replicas and roles exclude"),
    ],
)
def test_mistakes_are_located(body, expected):
    assert error(f"{body}\n{RUN}").startswith(f"f.yaml:3: {expected}")


def test_what_roles_leave_without_effect_is_warned_of():
    body = "framework: pytorch\nenvironment: {labels: {a: b}}\nroles: {a: {completion: {min_succeeded: 2}}}\n"

    assert [warning.split(": ")[1] for warning in warnings(body + RUN)] == [
        "framework",
        "environment.labels",
        "roles.a.completion.min_succeeded",
    ]


def test_a_command_or_a_build_that_no_role_uses_is_warned_of():
    body = "roles: {a: {cmd: x, image: own}}\nbuild: {image: shared}\n"

    assert [warning.split(": ")[1] for warning in warnings(body + RUN)] == ["build", "run"]
