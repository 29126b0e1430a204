"""Points the DNS names of a run at this machine, where nothing can answer for them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from polyaxon.backends.local.ports import LOOPBACK
from polyaxon.spawners.plan import Plan

NAMES = "POLYAXON_LOCAL_NAMES"
"""The variable for agent/startup/polyaxon_hooks/local_names.py."""
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_WORD = re.compile(r"(?P<name>(?:\w|\$\w+|\$\{\w+\})(?:[\w.-]|\$\w+|\$\{\w+\})*+)(?::(?P<port>[0-9]{2,5})\b)?")
_KEY_OF_A_HOST = re.compile(
    r"(addr|address|host|hosts|hostname|endpoint|server|master|[-_]ip)[\"']?[=: ]+[\"']?\Z", re.I
)
_IN_A_PATH = re.compile(r"(?<![:/])(?<!/dev/tcp)/\Z")


@dataclass(frozen=True)
class LocalNames:
    plan: Plan

    def rewritten(self, text: str, variables: Mapping[str, str], key: str = "") -> str:
        """Replaces each name in the text. `key` is the variable or the option whose value the text is."""

        def replace(word: re.Match[str]) -> str:
            name, before = word["name"], f"{key}={text[max(word.start() - 40, 0) : word.start()]}"
            if "." in name:  # a variable that only the script sets is most likely an index
                name = _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], "0"), name)
                is_ours = re.fullmatch(self._qualified, name) and not _IN_A_PATH.search(before)
            else:  # a Service's name alone may as well be any other word
                is_host = word["port"] or before.endswith("://") or _KEY_OF_A_HOST.search(before)
                is_ours = is_host and name in self._services
            if not is_ours:
                return word[0]
            port = word["port"] and self._services.get(name.partition(".")[0], {}).get(word["port"], word["port"])
            return f"{LOOPBACK}:{port}" if port else LOOPBACK

        return _WORD.sub(replace, text) if self.plan.spec.dns_names else text

    def variables(self, hostname: str | None) -> dict[str, str]:
        """Returns the variable with which Python finds the names that a script builds."""
        if not self.plan.spec.dns_names:
            return {}
        short = [*self.plan.spec.dns_names, *filter(None, [hostname])]
        return {NAMES: json.dumps({"qualified": self._qualified, "short": short})}

    @property
    def may_share_ports(self) -> bool:
        """Whether its replicas may meet on ports that the file or a script fixes, as those of another run would."""
        plan = self.plan
        if not plan.spec.dns_names or len(plan.replicas) == 1:
            return False
        if not plan.spec.framework:  # a framework's spawner hands out the free ports that we pick
            return True
        containers = [role.template.main for role in plan.spec.roles if role.template]
        written = json.dumps([containers, [found.data for found in plan.spec.objects.config_maps]])
        return self.rewritten(written, {}) != written

    @cached_property
    def _services(self) -> dict[str, dict[str, str]]:
        """The port to which each port of each Service leads. A headless one maps none."""
        containers = [role.template.main for role in self.plan.spec.roles if role.template]
        named = {port.get("name"): port["containerPort"] for one in containers for port in one.get("ports", [])}
        return {
            service.name: {
                str(port["port"]): str(named.get(port["targetPort"], port["targetPort"]))
                for port in service.spec.get("ports", [])
                if "targetPort" in port and service.spec.get("clusterIP") != "None"
            }
            for service in self.plan.spec.objects.services
        }

    @cached_property
    def _qualified(self) -> str:
        """The pattern of the run's names that have a dot. Any index counts, since a replica's may change."""
        spec = self.plan.spec
        hosts = {self.plan.hostname(replica) for replica in self.plan.replicas}
        stems = {re.sub(r"(?<=\\-)[0-9]+(?=\\-|\Z)", "[0-9]+", re.escape(host)) for host in hosts if host}
        host, name = "|".join(sorted(stems)) or "(?!)", "|".join(map(re.escape, spec.dns_names))
        ending = rf"\.(?:{'|'.join(map(re.escape, spec.objects.namespaces))})(?:\.svc(?:\.cluster\.local\.?)?)?"
        return rf"(?:{host})\.(?:{name})(?:{ending})?|(?:{name}){ending}"
