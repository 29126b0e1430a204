from django.apps import AppConfig


class Config(AppConfig):
    name = "polyaxon.server.ops"
    label = "operations"  # stored databases know its tables and migrations by this name
