"""Runs replicas as processes on the server's machine."""

from polyaxon.backends.capabilities import Capabilities

CAPABILITIES = Capabilities("local", same_machine=True, usage_interval=1)
