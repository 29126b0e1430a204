import socket

import psycopg
import pytest
from redis import Redis

from tests.rig.waiting import wait_until


@pytest.mark.services
def test_postgres_keeps_its_data_and_its_url_over_a_restart(postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7 AS number")

    postgres.stop()
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(url)
    postgres.start()

    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT number FROM kept").fetchall() == [(7,)]


@pytest.mark.services
def test_redis_forgets_everything_when_flushed(redis):
    with Redis.from_url(redis.url) as client:
        client.set("key", "value")
        redis.flush()
        assert client.get("key") is None


@pytest.mark.cluster
def test_a_pod_can_start_at_once_in_a_new_namespace(cluster, namespace):
    cluster.kubectl(
        "-n", namespace, "run", "probe", "--image=python:3.11-slim", "--restart=Never", "--", "python", "-V"
    )
    cluster.kubectl("-n", namespace, "wait", "pod/probe", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=120s")

    assert cluster.kubectl("-n", namespace, "logs", "probe").startswith("Python 3.11")


@pytest.mark.extended
@pytest.mark.cluster
@pytest.mark.disruptive
def test_a_cut_node_is_out_of_reach_until_it_is_healed(cluster):
    address = cluster.kubectl("get", "node", "node-2", "-o", "jsonpath={.status.addresses[0].address}")

    def kubelet_answers():
        with socket.socket() as probe:
            probe.settimeout(1)
            return probe.connect_ex((address, 10250)) == 0

    cluster.cut("node-2")
    try:
        assert not kubelet_answers()
    finally:
        cluster.heal("node-2")
    wait_until(kubelet_answers, "node-2's kubelet")
