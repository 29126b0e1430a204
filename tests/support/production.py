"""The production layout: PostgreSQL, Redis, and the API, the workers and the monitor as processes of their own."""

import contextlib
import os
import signal
import subprocess
import sys

import psutil

from polyaxon.client import Client, Unreachable
from tests.rig.services import free_port
from tests.rig.waiting import wait_until
from tests.support.platform import Platform


class Production(Platform):
    def __init__(self, folder, postgres, redis, workers=2, web_workers=1, apart=False, **options):
        """With `apart` each part has a home folder of its own, as on different machines."""
        super().__init__(folder, **options)
        self.apart = apart
        port = free_port()
        redis.flush()
        self.env |= {
            "POLYAXON_DATABASE_URL": postgres.new_database(),
            "POLYAXON_BROKER_URL": redis.url,
            "POLYAXON_SECRET_KEY": "only for tests",
            "POLYAXON_HOST": f"http://127.0.0.1:{port}",
        }
        self.commands = {
            "api": ["api", "--port", str(port), "--workers", str(web_workers)],
            "monitor": ["monitor"],
            **{f"worker-{number}": ["worker", "--concurrency", "4"] for number in range(workers)},
        }
        self.processes = {}

    def start(self):
        self.manage("migrate")
        self.env["POLYAXON_TOKEN"] = self.manage("token", "ada", "--admin").strip()
        self.start_parts()

    def start_parts(self):
        for part in self.commands:
            self.start_part(part)
        wait_until(self._answers, "the API")

    def manage(self, *args):
        command = [sys.executable, "-m", "polyaxon.server", *args]
        return subprocess.run(command, env=self._server_env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def home_of(self, part):
        return self.folder / f"home-of-{part}" if self.apart else self.home.path

    def start_part(self, part):
        env = self._server_env | {"POLYAXON_HOME": str(self.home_of(part))}
        with (self.folder / f"{part}.log").open("a") as log:
            self.processes[part] = subprocess.Popen(
                [sys.executable, "-m", "polyaxon.server", *self.commands[part]], env=env, stdout=log, stderr=log
            )

    def kill_part(self, part):
        process = self.processes.pop(part)
        has_workers = part == "api" and process.poll() is None
        workers = psutil.Process(process.pid).children() if has_workers else []
        process.send_signal(signal.SIGKILL)
        process.wait()
        for worker in workers:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()

    @property
    def client(self):
        return Client(self.env["POLYAXON_HOST"], self.env["POLYAXON_TOKEN"])

    def close(self):
        for part in list(self.processes):
            self.kill_part(part)
        super().close()

    @property
    def _server_env(self):
        return os.environ | self.env | {"DJANGO_SETTINGS_MODULE": "polyaxon.server.core.settings"}

    def _answers(self):
        try:
            return self.client.me()
        except Unreachable:
            return None
