"""Real PostgreSQL, Redis and S3 servers, each on free loopback ports and in a folder of its own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import uuid
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from random import SystemRandom
from typing import Any

import psycopg
import pytest
import redis

from tests.rig.waiting import wait_until

RIG_HOME = Path(os.environ.get("POLYAXON_TEST_RIG") or "/var/tmp/testcluster")


class Service(ABC):
    """Can be stopped and started again, at the same URL."""

    url: str
    user: str | None = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self.process is None:
            with (self.folder / "log").open("ab") as log:
                self.process = subprocess.Popen(self.command(), cwd=self.folder, user=self.user, stdout=log, stderr=log)
            wait_until(self._has_started, f"{self.url} to answer")

    def stop(self) -> None:
        if self.process is not None:
            self.process.send_signal(signal.SIGINT)  # on SIGTERM PostgreSQL would wait for its clients to leave
            self.process.wait(timeout=60)
            self.process = None

    @abstractmethod
    def command(self) -> list[str]: ...

    @abstractmethod
    def ping(self) -> None: ...

    def _has_started(self) -> bool:
        if self.process is None or self.process.poll() is not None:
            pytest.fail(f"The server of {self.url} has exited:\n{(self.folder / 'log').read_text()}")
        try:
            self.ping()
        except (psycopg.OperationalError, redis.ConnectionError, ConnectionError):
            return False
        return True


class Postgres(Service):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = self._url_of("postgres")
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            self.user = "nobody"
            shutil.chown(folder, self.user)
        options = ["--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        initdb = [find_program("initdb"), *options, "--no-sync"]
        subprocess.run(initdb, cwd=folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def new_database(self) -> str:
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url_of(name)

    def command(self) -> list[str]:
        return [find_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]

    def ping(self) -> None:
        psycopg.connect(self.url).close()

    def _url_of(self, database: str) -> str:
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"


class Redis(Service):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def flush(self) -> None:
        with redis.Redis.from_url(self.url) as client:
            client.flushall()

    def command(self) -> list[str]:
        return [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def ping(self) -> None:
        with redis.Redis.from_url(self.url) as client:
            client.ping()


class SeaweedS3(Service):
    """SeaweedFS, with one bucket."""

    BUCKET = "tests"
    KEY, SECRET = "test-key", "the-test-servers-secret"
    PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.ports = dict(zip(self.PORTS, free_ports(len(self.PORTS)), strict=True))
        self.port = self.ports["s3.port"]
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            "AWS_ACCESS_KEY_ID": self.KEY,
            "AWS_SECRET_ACCESS_KEY": self.SECRET,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        credentials = [{"accessKey": self.KEY, "secretKey": self.SECRET}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")  # in place of seven volumes

    def new_url(self) -> str:
        return f"s3://{self.BUCKET}/{uuid.uuid4().hex}"

    def keys(self, url: str) -> list[str]:
        """What is stored under a URL, as another tool sees it."""
        prefix = url.removeprefix(f"s3://{self.BUCKET}/") + "/"
        listing = self.client.list_objects_v2(Bucket=self.BUCKET, Prefix=prefix)
        return [found["Key"].removeprefix(prefix) for found in listing.get("Contents", [])]

    @cached_property
    def client(self) -> Any:
        import boto3  # which most test runs never need

        session = boto3.Session(self.KEY, self.SECRET, region_name="us-east-1")
        config = boto3.session.Config(retries={"total_max_attempts": 1})
        return session.client("s3", endpoint_url=self.url, config=config)

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()  # its orderly exit takes many seconds
            self.process.wait()
            self.process = None
            for port in self.ports.values():  # no option moves these
                for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    leftover.unlink()

    def command(self) -> list[str]:
        program = RIG_HOME / "s3/bin/weed"
        if not program.exists():
            pytest.fail("SeaweedFS is not installed; run `tests/rig/install services`")
        return [
            *(str(program), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.peers=none", "-master.volumeSizeLimitMB=2000", "-volume.max=32", "-volume.minFreeSpace=0"),
            *("-s3", "-s3.config=s3.json", "-s3.iam=false", "-s3.port.iceberg=0"),
            *(f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("s3", "filer")),
            *(f"-{name}={port}" for name, port in self.ports.items()),
        ]

    def ping(self) -> None:
        """It stores one object at once, and the second only 15 s after its start."""
        socket.create_connection(("127.0.0.1", self.port)).close()
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=self.BUCKET)
            for _ in range(2):
                self.client.put_object(Bucket=self.BUCKET, Key="ping", Body=b"ping")
        except self.client.exceptions.ClientError as error:
            raise ConnectionError from error


def free_port() -> int:
    return free_ports(1)[0]


def free_ports(count: int) -> list[int]:
    """Picks them below the kernel's ephemeral ports, which another process may be given before they are used."""
    ports: set[int] = set()
    while len(ports) < count:
        port = SystemRandom().randrange(10_000, 29_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.add(port)
    return list(ports)


def find_program(name: str) -> str:
    """Debian keeps PostgreSQL's servers off PATH."""
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.fail(
        f"{name} is not installed; run `tests/rig/install services`"
    )
