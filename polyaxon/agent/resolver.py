"""A pod's own DNS server. It answers the names that a manifest spells from the run's Services, and passes on the rest.

It keeps no addresses, so a name is as fresh as the cluster's DNS, and one whose pod is not there does not resolve.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import signal
import socket
import socketserver
import struct
import sys
import threading
from pathlib import Path
from typing import NamedTuple

PORT = 53
USUAL_DOMAIN = "cluster.local"
UPSTREAM_TIMEOUT = 2
MAX_DATAGRAM = 512
HEADER = struct.Struct("!6H")
RECORD = struct.Struct("!HHIH")
A, AAAA, SRV = 1, 28, 33
RESPONSE, TRUNCATED, RECURSION_DESIRED, RECURSION_AVAILABLE, SERVER_FAILURE = 0x8000, 0x200, 0x100, 0x80, 2
THE_QUESTIONS_NAME = b"\xc0\x0c"


class Aliases(NamedTuple):
    services: dict[str, str]
    """For each name that the manifest spells, the Service that stands for it."""
    subdomain: str
    """The Service under which the pods have their host names."""
    namespaces: list[str]
    """The pod's own, and then the others that a name may spell."""
    domain: str

    def target(self, name: str) -> str | None:
        """Returns the name to ask the cluster for in place of this one, or None if it is not the run's."""
        endings = (f".{space}.svc.{domain}" for space in self.namespaces for domain in (self.domain, USUAL_DOMAIN))
        start = next((name.lower()[: -len(ending)] for ending in endings if name.lower().endswith(ending)), "")
        host, _, service = start.rpartition(".")
        if service not in self.services:
            return None
        is_of_a_pod = host and not host.startswith("_")  # the others are SRV's `_port._protocol`
        real = self.subdomain if is_of_a_pod else self.services[service]
        return ".".join(filter(None, [host, real, self.namespaces[0], "svc", self.domain]))


class Resolver(NamedTuple):
    aliases: Aliases
    upstream: list[tuple[str, int]]

    def answer(self, query: bytes, *, over_tcp: bool) -> bytes:
        """Returns the response to a query. Raises ValueError, IndexError or struct.error if it is none."""
        number, flags = HEADER.unpack_from(query)[:2]
        name, end = _name_at(query, HEADER.size)
        question, target = query[HEADER.size : end + 4], self.aliases.target(name)
        if target:
            query = HEADER.pack(number, flags, 1, 0, 0, 0) + _encoded(target) + question[-4:]
        response = self._ask(query, over_tcp)
        if not response:
            flags = RESPONSE | (flags & RECURSION_DESIRED) | RECURSION_AVAILABLE | SERVER_FAILURE
            return HEADER.pack(number, flags, 1, 0, 0, 0) + question
        if not target:
            return response
        flags, records = HEADER.unpack_from(response)[1], _records(response)
        while not over_tcp and HEADER.size + len(question) + sum(map(len, records)) > MAX_DATAGRAM:
            flags, records = flags | TRUNCATED, records[:-1]
        return HEADER.pack(number, flags, 1, len(records), 0, 0) + question + b"".join(records)

    def _ask(self, query: bytes, over_tcp: bool) -> bytes | None:
        for address in self.upstream:
            family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
            kind = socket.SOCK_STREAM if over_tcp else socket.SOCK_DGRAM
            with contextlib.suppress(OSError), socket.socket(family, kind) as line:
                line.settimeout(UPSTREAM_TIMEOUT)
                line.connect(address)
                line.sendall(_framed(query) if over_tcp else query)
                response = _read_frame(line) if over_tcp else line.recv(2**16)
                if response[:2] == query[:2]:
                    return response
        return None


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--address", required=True, help="where to listen, on the loopback")
    parser.add_argument("--config", type=Path, required=True, help="where to write the other containers' resolv.conf")
    parser.add_argument("--services", type=json.loads, required=True)
    parser.add_argument("--subdomain", required=True)
    parser.add_argument("--namespace", dest="namespaces", action="append", required=True)
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    lines = [line.split() for line in Path("/etc/resolv.conf").read_text().splitlines() if line.split()]
    searched = [domain.rstrip(".") for words in lines if words[0] == "search" for domain in words[1:]]
    domain = next((found[len("svc.") :] for found in searched if found.startswith("svc.")), USUAL_DOMAIN)
    upstream = [(words[1], PORT) for words in lines if words[0] == "nameserver"]
    try:
        serve(Resolver(Aliases(args.services, args.subdomain, args.namespaces, domain), upstream), (args.address, PORT))
    except OSError as error:
        sys.exit(f"polyaxon could not answer the run's DNS names on {args.address}, port {PORT}: {error.strerror}")
    if not args.config.exists():  # after a restart the others have that very file mounted
        kept = [["nameserver", args.address], *(words for words in lines if words[0] != "nameserver")]
        draft = args.config.with_name("draft")
        draft.write_text("".join(" ".join(words) + "\n" for words in kept))
        draft.chmod(0o644)
        draft.rename(args.config)
    threading.Event().wait()


def serve(resolver: Resolver, address: tuple[str, int]) -> list[socketserver.TCPServer]:
    """Answers over UDP and TCP, in threads."""

    class Datagram(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            query, line = self.request
            with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
                line.sendto(resolver.answer(query, over_tcp=False), self.client_address)

    class Stream(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.settimeout(30)
            with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
                while True:
                    self.request.sendall(_framed(resolver.answer(_read_frame(self.request), over_tcp=True)))

    class StreamServer(socketserver.ThreadingTCPServer):
        allow_reuse_address, daemon_threads, request_queue_size = True, True, socket.SOMAXCONN

    class DatagramServer(socketserver.ThreadingUDPServer):
        daemon_threads = True

    servers = [StreamServer(address, Stream), DatagramServer(address, Datagram)]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    return servers


def _records(response: bytes) -> list[bytes]:
    """Returns a response's addresses and SRV records, as answers to another question."""
    records, at = [], _name_at(response, HEADER.size)[1] + 4
    for _ in range(HEADER.unpack_from(response)[3]):
        at = _name_at(response, at)[1]
        kind, family, ttl, size = RECORD.unpack_from(response, at)
        at += RECORD.size
        # An SRV record ends in a name, which may point into the response.
        data = response[at : at + 6] + _encoded(_name_at(response, at + 6)[0]) if kind == SRV else response[at:][:size]
        if kind in (A, AAAA, SRV):
            records.append(THE_QUESTIONS_NAME + RECORD.pack(kind, family, ttl, len(data)) + data)
        at += size
    return records


def _name_at(message: bytes, at: int) -> tuple[str, int]:
    """Returns a name, and where it ends in the message."""
    labels: list[str] = []
    end = 0
    for _ in range(255):
        size = message[at]
        if not size:
            return ".".join(labels), end or at + 1
        if size >= 0xC0:
            end, at = end or at + 2, (size & 0x3F) << 8 | message[at + 1]
        else:
            labels.append(message[at + 1 : at + 1 + size].decode("latin-1"))
            at += 1 + size
    raise ValueError("the name has no end")


def _encoded(name: str) -> bytes:
    return b"".join(bytes([len(label)]) + label for label in name.encode("latin-1").split(b".") if label) + b"\0"


def _framed(message: bytes) -> bytes:
    return len(message).to_bytes(2, "big") + message


def _read_frame(line: socket.socket) -> bytes:
    return _read(line, int.from_bytes(_read(line, 2), "big"))


def _read(line: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        part = line.recv(size - len(data))
        if not part:
            raise ConnectionError("closed")
        data += part
    return data


if __name__ == "__main__":
    main()
