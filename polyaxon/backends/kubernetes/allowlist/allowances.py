"""The allowances with which staff widen the allowlist for a project. They are stored, so none may change meaning."""

import re

from polyaxon.spec.messages import nearest

FLAGS = (
    *("privileged", "privilege-escalation", "security-profiles"),
    *("host-network", "host-pid", "host-ipc", "host-ports"),
    *("node-name", "uncounted-devices"),
)
CAPABILITIES = (
    *("ALL", "AUDIT_CONTROL", "AUDIT_READ", "BLOCK_SUSPEND", "BPF", "CHECKPOINT_RESTORE", "DAC_READ_SEARCH"),
    *("IPC_LOCK", "IPC_OWNER", "LEASE", "LINUX_IMMUTABLE", "MAC_ADMIN", "MAC_OVERRIDE", "NET_ADMIN", "NET_BROADCAST"),
    *("NET_RAW", "PERFMON", "SYSLOG", "SYS_ADMIN", "SYS_BOOT", "SYS_MODULE", "SYS_NICE", "SYS_PACCT", "SYS_PTRACE"),
    *("SYS_RAWIO", "SYS_RESOURCE", "SYS_TIME", "SYS_TTY_CONFIG", "WAKE_ALARM"),
)
VOLUME_TYPES = ("csi", "ephemeral", "hostPath", "nfs")

_OBJECT = r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?"
_AN_OBJECT = _OBJECT, "a name in Kubernetes: lower-case letters, digits, `-` and `.`"
WITH_A_VALUE = {
    "capability": ("|".join(CAPABILITIES), f"one of {', '.join(CAPABILITIES)}"),
    "volume-type": ("|".join(VOLUME_TYPES), f"one of {', '.join(VOLUME_TYPES)}"),
    "sysctl": (r"(kernel|net|fs|user)[./][-a-z0-9_./]{1,240}", "a name such as net.core.somaxconn"),
    "resource": (rf"{_OBJECT}/[-\w.]{{1,63}}|hugepages-\d{{1,4}}[KMG]i", "a name such as rdma/hca or hugepages-2Mi"),
    "service-account": _AN_OBJECT,
    "priority-class": _AN_OBJECT,
    "runtime-class": _AN_OBJECT,
}


def fault(allowance: str) -> str | None:
    """Returns what is wrong with an allowance, or None if it is valid."""
    word, equals, value = allowance.partition("=")
    if word in FLAGS:
        return f"{word} takes no value" if equals else None
    if word in WITH_A_VALUE:
        pattern, what = WITH_A_VALUE[word]
        return None if re.fullmatch(pattern, value, re.ASCII) else f"write {word}=VALUE, where VALUE is {what}"
    spellings = {flag: flag for flag in FLAGS} | {name: f"{name}=VALUE" for name in WITH_A_VALUE}
    near = nearest(word, spellings)
    advice = f"did you mean {spellings[near]}?" if near else f"use {', '.join(spellings.values())}"
    return f"{allowance!r} is nothing that can be allowed; {advice}"
