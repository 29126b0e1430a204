"""How the separate processes start, and how they leave."""

import json
import os
import secrets
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import psycopg
import pytest

from tests.rig.waiting import wait_until
from tests.support.platform import polyaxonfile

NOWHERE = {"POLYAXON_DATABASE_URL": "postgres://127.0.0.1:1/none", "POLYAXON_BROKER_URL": "redis://127.0.0.1:1"}


def manage(*args, **settings):
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "polyaxon.server.core.settings"} | settings
    return subprocess.run([sys.executable, "-m", "polyaxon.server", *args], env=env, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (NOWHERE, "POLYAXON_SECRET_KEY is not set. Make one with"),
        ({"POLYAXON_URL": "https://example.com/polyaxon"}, "POLYAXON_URL: 'https://example.com/polyaxon' is not an"),
        ({"POLYAXON_DATABASE_URL": "db", "POLYAXON_SECRET_KEY": "key"}, "POLYAXON_DATABASE_URL must be such as"),
        ({}, "Separate processes need POLYAXON_BROKER_URL"),
    ],
)
def test_a_part_refuses_to_start_on_bad_settings_in_one_line(settings, words):
    result = manage("api", **settings)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert words in line


@pytest.mark.slow
@pytest.mark.parametrize("part", ["api", "upgrade"])
def test_a_part_that_waits_for_the_database_handles_sigterm(part):
    """As a container's first process it would otherwise not get the signal."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        env = os.environ | {
            "DJANGO_SETTINGS_MODULE": "polyaxon.server.core.settings",
            "POLYAXON_DATABASE_URL": f"postgres://{address}/none",
            "POLYAXON_BROKER_URL": f"redis://{address}",
            "POLYAXON_SECRET_KEY": "key",
        }
        command = [sys.executable, "-m", "polyaxon.server", part]
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
            line = process.stderr.readline()
            process.terminate()
            assert "Waiting for the database" in line
            assert process.wait(30) == 143


@pytest.mark.slow
def test_production_settings_pass_djangos_deployment_checks():
    settings = NOWHERE | {"POLYAXON_SECRET_KEY": secrets.token_hex(64), "POLYAXON_URL": "https://ml.example.com"}
    result = manage("check", "--deploy", "--fail-level", "WARNING", **settings)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_the_monitor_applies_the_retention_when_it_starts(own_platform):
    platform = own_platform(POLYAXON_LOG_RETENTION="2y")
    pk = platform.run("echo hello")["id"]
    platform.cli("server", "stop")
    with closing(sqlite3.connect(platform.home.path / "polyaxon.sqlite3")) as database, database:
        database.execute("UPDATE experiments_experiment SET finished_at = '2020-01-01 00:00:00'")

    client = platform.client
    wait_until(lambda: client.get(pk)["logs_expired_at"] and not list(platform.storage.glob("logs/*")), "the expiry")


@pytest.mark.extended
@pytest.mark.services
@pytest.mark.parametrize("web_workers", [1, 2])
def test_on_sigterm_every_part_finishes_what_it_began(own_platform, web_workers):
    platform = own_platform(production=True, workers=1, web_workers=web_workers)
    platform.run("true")
    api, url = platform.processes["api"], httpx.URL(platform.env["POLYAXON_HOST"])
    body = json.dumps({"content": polyaxonfile("echo late")}).encode()
    head = (
        f"POST /api/v1/projects/ada/experiments/ HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Authorization: Bearer {platform.env['POLYAXON_TOKEN']}\r\nContent-Length: {len(body)}\r\n"
        "Expect: 100-continue\r\n\r\n"
    )

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex((url.host, url.port))

    with socket.create_connection((url.host, url.port)) as connection, connection.makefile("rb") as answer:
        connection.sendall(head.encode())
        assert b" 100 " in answer.readline()
        for process in platform.processes.values():
            process.terminate()
        wait_until(is_closed, "the API to refuse new connections")
        assert api.poll() is None
        connection.sendall(body)
        assert b"HTTP/1.1 201 " in answer.read()
    api.wait(60)
    assert [platform.processes[part].wait(60) for part in ("worker-0", "monitor")] == [0, 0]
    assert leader(platform) == ""

    platform.start_parts()
    assert platform.end_of(2)["status"] == "succeeded"


@pytest.mark.services
def test_one_monitor_works_and_one_that_has_lost_the_lead_stands_by(own_platform):
    platform = own_platform(production=True, workers=0, apart=True)
    first = wait_until(lambda: leader(platform), "a leader")
    platform.commands["standby"] = ["monitor"]
    platform.start_part("standby")

    def log(part):
        return (platform.folder / f"{part}.log").read_text()

    wait_until(lambda: "stands by" in log("standby") and "leads" in log("monitor"), "both monitors")
    assert leader(platform) == first

    with psycopg.connect(platform.env["POLYAXON_DATABASE_URL"]) as database:
        database.execute("UPDATE scheduler_leadership SET holder = 'a third', renewed_at = now() + '1 hour'")
    wait_until(lambda: log("monitor").count("stands by") == 2, "the first to step down")
    assert "leads" not in log("standby")


def leader(platform):
    with psycopg.connect(platform.env["POLYAXON_DATABASE_URL"]) as database:
        return "".join(holder for (holder,) in database.execute("SELECT holder FROM scheduler_leadership"))
