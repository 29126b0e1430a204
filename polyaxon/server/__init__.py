"""The Django project: the API, the database and the scheduler."""

import os

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "polyaxon.server.core.settings")
