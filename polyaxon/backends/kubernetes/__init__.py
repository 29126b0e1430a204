"""Runs replicas as pods in one namespace of a Kubernetes cluster."""

from polyaxon.backends.capabilities import Capabilities

CAPABILITIES = Capabilities("kubernetes", images=True, pods=True)
