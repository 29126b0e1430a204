"""The REST client; docs/reference/client.md is the manual. Only the names below are public."""

from polyaxon.client.rest import Client
from polyaxon.client.settings import BadSetting
from polyaxon.client.transport import ApiError, Json, Unreachable

__all__ = ["ApiError", "BadSetting", "Client", "Json", "Unreachable"]
