from django.apps import AppConfig


class Config(AppConfig):
    name = "polyaxon.server.services"
    label = "apps"  # stored databases know its tables and migrations by this name
