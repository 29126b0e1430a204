"""The controller of runs that were started outside the platform."""

from polyaxon.lifecycle.decide import decide_external
from polyaxon.server.controllers.base import Controller


class ExternalController(Controller):
    def advance(self) -> None:
        with self.lease.writing():  # it locks the row, since the script's own report of its end takes no lease
            self.experiment.refresh_from_db()
            current = ExternalController(self.experiment, self.lease)
            current.save(decide_external(current.state, current.requests()))
