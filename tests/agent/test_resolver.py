"""The pod's DNS server, in front of one that stands for the cluster's."""

import socket
import struct
import threading

import pytest

from polyaxon.agent.resolver import AAAA, SRV, TRUNCATED, A, Aliases, Resolver, serve

ALIASES = Aliases({"peers": "gang", "front": "gang-svc-0"}, "gang", ["runs", "default"], "corp.test")
NO_SUCH_NAME, SERVER_FAILURE = 3, 2


def encoded(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def query(name, kind=A):
    return struct.pack("!6H", 77, 0x100, 1, 0, 0, 0) + encoded(name) + struct.pack("!HH", kind, 1)


def response(name, kind, values, code=0):
    records = [b"\xc0\x0c" + struct.pack("!HHIH", kind, 1, 5, len(value)) + value for value in values]
    return struct.pack("!6H", 77, 0x8180 | code, 1, len(values), 0, 0) + query(name, kind)[12:] + b"".join(records)


class ClusterDns:
    def __init__(self, records):
        self.records = {query(name, kind)[12:]: (name, kind, values) for (name, kind), values in records.items()}

    def answer(self, asked, *, over_tcp):
        if asked[12:] not in self.records:
            return asked[:2] + struct.pack("!H", 0x8180 | NO_SUCH_NAME) + asked[4:]
        return response(*self.records[asked[12:]])


@pytest.fixture
def ask():
    servers = []

    def ask(records, asked, *, over_tcp=False):
        servers.extend(cluster := serve(ClusterDns(records), ("127.0.0.1", 0)))
        servers.extend(ours := serve(Resolver(ALIASES, [cluster[not over_tcp].server_address]), ("127.0.0.1", 0)))
        with socket.socket(type=socket.SOCK_STREAM if over_tcp else socket.SOCK_DGRAM) as line:
            line.settimeout(10)
            line.connect(ours[not over_tcp].server_address)
            if not over_tcp:
                line.send(b"no query")
                line.send(asked)
                return line.recv(2**16)
            line.sendall(struct.pack("!H", len(asked)) + asked)
            with line.makefile("rb") as stream:
                return stream.read(int.from_bytes(stream.read(2)))

    yield ask
    for server in servers:
        threading.Thread(target=lambda server=server: (server.shutdown(), server.server_close())).start()


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("demo-0.peers.runs.svc.corp.test", "demo-0.gang.runs.svc.corp.test"),
        ("Demo-0.PEERS.default.svc.cluster.local", "demo-0.gang.runs.svc.corp.test"),
        ("demo-0.front.runs.svc.corp.test", "demo-0.gang.runs.svc.corp.test"),
        ("front.default.svc.corp.test", "gang-svc-0.runs.svc.corp.test"),
        ("_http._tcp.front.runs.svc.corp.test", "_http._tcp.gang-svc-0.runs.svc.corp.test"),
        ("peers.elsewhere.svc.corp.test", None),
        ("redis.runs.svc.corp.test", None),
        ("example.peers", None),
    ],
)
def test_only_the_runs_names_stand_for_others(name, target):
    assert ALIASES.target(name) == target


@pytest.mark.parametrize(("kind", "address"), [(A, bytes([10, 0, 0, 7])), (AAAA, bytes(range(16)))])
def test_a_pods_name_has_the_address_of_the_runs_own_pod(ask, kind, address):
    name = "demo-0.peers.runs.svc.corp.test"
    records = {("demo-0.gang.runs.svc.corp.test", kind): [address], (name, kind): [bytes(len(address))]}

    assert ask(records, query(name, kind)) == response(name, kind, [address])


def test_a_pod_that_the_run_lacks_has_no_address_even_if_a_real_service_has_one(ask):
    name = "demo-0.peers.runs.svc.corp.test"

    assert ask({(name, A): [bytes(4)]}, query(name)) == response(name, A, [], NO_SUCH_NAME)


def test_any_other_name_gets_the_clusters_answer(ask):
    assert ask({("pypi.test", 16): [b"\x02hi"]}, query("pypi.test", 16)) == response("pypi.test", 16, [b"\x02hi"])


def test_an_srv_records_name_no_longer_points_into_the_clusters_response(ask):
    real, name, port = "gang.runs.svc.corp.test", "peers.runs.svc.corp.test", struct.pack("!3H", 0, 1, 80)

    answer = ask({(real, SRV): [port + b"\x06demo-0\xc0\x0c"]}, query(name, SRV))

    assert answer == response(name, SRV, [port + encoded(f"demo-0.{real}")])


def test_a_large_gang_is_cut_short_in_a_datagram_and_whole_over_tcp(ask):
    name, addresses = "peers.runs.svc.corp.test", [bytes([10, 0, 0, n]) for n in range(100)]
    records = {("gang.runs.svc.corp.test", A): addresses}

    assert ask(records, query(name)) == response(name, A, addresses[:29], TRUNCATED)
    assert ask(records, query(name), over_tcp=True) == response(name, A, addresses)


def test_with_no_server_to_ask_it_reports_a_failure_and_not_a_missing_name():
    assert Resolver(ALIASES, []).answer(query("a.test"), over_tcp=False) == response("a.test", A, [], SERVER_FAILURE)
