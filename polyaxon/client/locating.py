"""Finds the server: POLYAXON_HOST, that of `polyaxon login`, or else the embedded one, which is started if need be."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from polyaxon.backends.registry import DEFAULT, capabilities
from polyaxon.client import embedded
from polyaxon.client.embedded import Options
from polyaxon.client.settings import BadSetting, remote_url, wanted_backend
from polyaxon.home import SERVER_VARIABLES, Home, ServerInfo, settings_from_environment

if TYPE_CHECKING:
    from polyaxon.client.rest import Client

UNFINISHED = ["created", "building", "queued", "starting", "running", "stopping"]
DEFAULTS = {"POLYAXON_BACKEND": DEFAULT, "POLYAXON_NAMESPACE": "default"}


class Locator:
    """The user's server, for one client. `note` is told when a server is started or lost."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note, self._backend = note, wanted_backend()
        self._home, self._last_lost = Home.from_environment(), float("-inf")
        self._embedded: ServerInfo | None = None
        if not (url := remote_url()):
            self._embedded = self._home.running_server() or self._start(
                Options(settings_from_environment(), on_demand=True)
            )
            url = self._embedded.url
        self.url = url

    def match_environment(self, client: "Client", *, to_submit: bool = False) -> None:
        """Restarts an embedded server that has other settings. With `to_submit`, refuses one that differs."""
        if self._embedded:
            self._restart_if_settings_differ(self._embedded, client, to_submit)
        elif to_submit and self._backend and (actual := client.about["backend"]) != self._backend:
            raise BadSetting(f"POLYAXON_BACKEND is {self._backend}, but the server at {client.url} uses {actual}.")

    def reconnect(self, client: "Client") -> None:
        """Tells the user that the server is away, and brings the embedded one back after a crash."""
        if time.monotonic() - self._last_lost > 30:
            self._note(f"Lost the server at {client.url}; the experiment runs on. Trying again...")
        self._last_lost = time.monotonic()
        if self._embedded and (last := self._home.last_server()):
            if embedded.has_crashed(self._home):
                last = self._start(Options(last.settings, last.host, on_demand=last.on_demand))
            client.url = last.url

    def _restart_if_settings_differ(self, server: ServerInfo, client: "Client", to_submit: bool) -> None:
        """Restarts the server, unless that would leave pods unattended."""
        # What `server start` was told holds until it is overridden; a server that nobody asked for has no say.
        wanted = ({} if to_submit and server.on_demand else server.settings) | settings_from_environment()
        has, wants = DEFAULTS | server.settings, DEFAULTS | wanted
        if not (name := next((name for name in SERVER_VARIABLES if has.get(name) != wants.get(name)), None)):
            return
        mismatch = f"{name} is {wants.get(name, 'not set')} here, but {has.get(name, 'not set')} for the running server"
        unfinished = client.experiments(status=UNFINISHED, columns="")
        attended = (e for e in unfinished if e["reason"] != "backend_unavailable")
        if not (busy := next((e for e in attended if capabilities(e["backend"]).pods), None)):
            self._note(f"{mismatch}: starting it again.")
            embedded.stop(self._home)
            client.url = self._start(Options(wanted, server.host, server.port, server.on_demand)).url
        elif to_submit:
            advice = "Set it alike, wait for that to end, or use another POLYAXON_HOME"
            raise BadSetting(f"{mismatch}, where experiment {busy['id']} is {busy['status']}. {advice}.")

    def _start(self, options: Options) -> ServerInfo:
        info, started = embedded.start(self._home, options)
        if started:
            ending = "`polyaxon server stop` ends it"
            self._note(f"Started a server at {info.url} with the {info.backend} backend; {ending}.")
        return info
