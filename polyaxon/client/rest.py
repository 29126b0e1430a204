"""The routes of every kind, in one class."""

from polyaxon.client.catalogue import CatalogueRoutes
from polyaxon.client.code import CodeRoutes
from polyaxon.client.experiments import ExperimentRoutes
from polyaxon.client.projects import ProjectRoutes
from polyaxon.client.results import ResultRoutes
from polyaxon.client.transport import Json


class Client(CatalogueRoutes, CodeRoutes, ExperimentRoutes, ProjectRoutes, ResultRoutes):
    """One method a route. Experiments, projects and log pages are the API's JSON objects."""

    def cluster(self) -> Json:
        return self._json("GET", "cluster/")
