"""A secret's value is in no log, and so in nothing that quotes one."""

import json

import pytest

PASSWORD, KEY = "correct horse", "first-line-of-key\nsecond-line-of-key"
SPILL = 'echo "$PASSWORD $PORT $REGION"; echo "$KEY"; echo "ValueError: $PASSWORD"; exit 1'
MASKED = f"{'*' * 13} 5432 north-west\n{'*' * 17}\n{'*' * 18}\nValueError: {'*' * 13}\n"


def grant(platform, kind, name, **values):
    if platform.cluster:
        literals = [f"--from-literal={variable}={value}" for variable, value in values.items()]
        platform.kubectl("create", *(["secret", "generic"] if kind == "secret" else ["configmap"]), name, *literals)
        location = {"object": name}
    else:
        (platform.folder / name).write_text("".join(f'{variable}="{value}"\n' for variable, value in values.items()))
        location = {"file": str(platform.folder / name)}
    platform.client.put_entry(kind, name, location=location, all_projects=True)


def test_what_a_job_prints_of_its_secrets_is_stored_nowhere(platform):
    grant(platform, "secret", "spilt", PASSWORD=PASSWORD, KEY=KEY, PORT=5432)
    grant(platform, "config_map", "public", REGION="north-west")

    failed = platform.run(SPILL, environment={"secret_refs": ["spilt"], "config_map_refs": ["public"]})

    assert platform.logs(failed["id"], "master-0") == MASKED
    assert f"ValueError: {'*' * 13}" in json.dumps(failed)
    kept = [*platform.home.path.glob("polyaxon.sqlite3*"), *platform.home.path.glob("storage/logs/*/*/*")]
    for path in [*kept, platform.home.server_log]:
        assert not any(value.encode() in path.read_bytes() for value in (PASSWORD, *KEY.split())), path


def test_a_local_jobs_token_is_hidden(local):
    pk = local.run("echo $POLYAXON_JOB_TOKEN")["id"]

    assert set(local.logs(pk, "master-0")) == {"*", "\n"}


@pytest.mark.extended
@pytest.mark.cluster
def test_without_the_right_to_get_secrets_the_log_says_once_that_it_hides_none(own_platform):
    platform = own_platform("kubernetes")
    rights = {"*": "pods,pods/log,services,configmaps,events", "create,delete": "secrets"}
    platform.limit_rights(rights)
    grant(platform, "secret", "db", PASSWORD=PASSWORD)

    pk = platform.run("echo $PASSWORD", environment={"secret_refs": ["db"]})["id"]

    assert platform.logs(pk, "master-0").splitlines() == [
        "polyaxon: this log does not hide the secret db (the server lacks the right to get secrets)",
        PASSWORD,
    ]
