"""Probes, metrics and logs, with the API, the workers and the monitor as processes of their own."""

import json
import signal
import time

import httpx
import pytest

from tests.rig.waiting import wait_until
from tests.support.prometheus import figures_in

pytestmark = [pytest.mark.services, pytest.mark.extended]


def test_an_operator_follows_an_experiment_and_then_each_outage(own_platform, postgres, redis):
    platform = own_platform(production=True, workers=1, POLYAXON_METRICS_TOKEN="scraper", POLYAXON_LOG_FORMAT="json")

    def get(path):
        headers = {"Host": "10.244.0.7:8000", "Authorization": "Bearer scraper"}
        return httpx.get(platform.env["POLYAXON_HOST"] + path, headers=headers, timeout=30, trust_env=False)

    def scrape():
        return figures_in(get("/metrics").text)

    def statuses_logged():
        lines = (line for log in platform.folder.glob("*.log") for line in log.read_text().splitlines())
        records = [json.loads(line) for line in lines if line.startswith("{")]
        return {record["message"].split()[3] for record in records if record.get("experiment") == pk}

    def assert_unready(part):
        began, answer = time.monotonic(), get("/readyz")
        assert time.monotonic() - began < 4
        assert answer.status_code == 503
        assert answer.json() == {"status": "unavailable", "failing": [part]}
        assert get("/healthz").status_code == 200
        assert scrape()[f"polyaxon_up:{part}"] == 0

    pk = platform.run("true")["id"]

    wait_until(lambda: scrape()["polyaxon_reconcile_seconds_count"] >= 2, "the workers' times")
    wait_until(lambda: scrape()["polyaxon_monitor_staleness_seconds"] < 5, "the monitor's sign of life")
    assert scrape()["polyaxon_experiments:succeeded"] == 1
    assert statuses_logged() >= {"created", "queued", "starting", "succeeded"}
    findings = {finding["check"]: finding["outcome"] for finding in platform.json("server", "doctor")["findings"]}
    assert [findings[check] for check in ("database", "broker", "worker", "monitor")] == ["ok"] * 4

    redis.process.send_signal(signal.SIGSTOP)  # it still takes connections, and never answers
    try:
        assert_unready("broker")
        assert scrape()["polyaxon_experiments:succeeded"] == 1
    finally:
        redis.process.send_signal(signal.SIGCONT)
    wait_until(lambda: get("/readyz").is_success, "readiness")

    postgres.stop()
    try:
        assert_unready("database")
    finally:
        postgres.start()
    wait_until(lambda: get("/readyz").is_success, "readiness")
