"""How the proxy reaches the user's own web program, in a Workload of the kind `service`.

A reader gives such a Workload the runtime `none`, a `Service`, and one role, `master`, with a count of 1. The program
is the Workload's `command`; or the role has a pod `template`, and `TEMPLATE_COMMAND` as its command. `Role.port` stays
unset.
"""

from polyaxon.spec.fields import Frozen

BASE_PATH = "/polyaxon-service"
"""The prefix for a file that asks for one, as with `globals.base_url`. Each service has a host of its own, so the
prefix is the same for all, and is known when the file is read."""


class Service(Frozen):
    ports: list[int] = []
    """The ports that the program listens on, as the file lists them. The proxy serves the first, and submission warns
    of the others. With none, the backend chooses one. Either way the program finds it in POLYAXON_SERVICE_PORT."""
    base_path: str = ""
    """The path, with no slash at its end, under which a browser opens the program. A reader sets it to BASE_PATH if the
    file tells its program of that prefix. Otherwise it stays empty, and the program is served at its host's root."""
    strips_base_path: bool = False
    """Whether the proxy removes `base_path` from a request's path before the program sees it."""
    secret_cookie: str = ""
    """The cookie in which the proxy sends POLYAXON_GANG_SECRET, to a program that lets nobody in without it."""

    @property
    def port(self) -> int | None:
        return self.ports[0] if self.ports else None
