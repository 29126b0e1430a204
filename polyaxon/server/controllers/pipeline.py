"""The controller of pipelines. Only the holder of a pipeline's lease starts its steps, so each starts once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

from django.utils import timezone

from polyaxon.lifecycle.pipeline import PipelineAction, PipelineDecision, decide
from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.supervision import requested_end
from polyaxon.server.controllers import prerequisites
from polyaxon.server.controllers.base import Controller
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.pipelines import graph, staleness
from polyaxon.server.pipelines.starting import StepStarter
from polyaxon.server.pipelines.state import observe

REFRESH = timedelta(seconds=3)
"""A step wakes its pipeline when it comes to rest. This keeps the message fresh, and makes up for a lost wake-up."""


class PipelineController(Controller):
    def advance(self) -> datetime | None:
        while not self.experiment.is_final:
            requested = requested_end(self.requests())
            awaited = None if requested else self._awaited()
            decision = decide(self.state, replace(observe(self.experiment, requested), awaited=awaited))
            self.save(decision.state)
            if not self._act(decision):
                break
        return None if self.state.condition.status.is_at_rest else timezone.now() + REFRESH

    def _awaited(self) -> Condition | None:
        """Takes the values of the earlier runs that its params name, once for all steps."""
        pipeline = self.experiment
        if not pipeline.spec.environment.output_params or all(need.met for need in pipeline.needs):
            return None
        return prerequisites.awaited(pipeline, self.lease, lambda: backend_named(pipeline.backend))

    def _act(self, decision: PipelineDecision) -> bool:
        """Says whether anything may have changed."""
        match decision.action:
            case PipelineAction.START_STEP:
                StepStarter(self.experiment, self._while_running).start(decision.step)
            case PipelineAction.END_STEP:
                run = Experiment.objects.filter(as_step=decision.step, status=Status.SUCCEEDED).first()
                files = staleness.files_of(run) if run and run.reason != Reason.REUSED else ""
                with self.lease.writing():
                    graph.end(decision.step, decision.status, decision.message, files)
            case PipelineAction.SKIP_THE_REST:
                with self.lease.writing():
                    graph.skip_the_rest(self.experiment, decision.message)
            case PipelineAction.STOP_STEPS:
                reason = Condition(Status.STOPPED, Reason.PARENT_ENDED, decision.message)
                return bool(self.request_of_children(DesiredState.RETIRE, stop_reason=reason))
            case PipelineAction.SUSPEND_STEPS:
                return bool(self.request_of_children(DesiredState.SUSPEND, after=[DesiredState.RUN]))
            case PipelineAction.UNSUSPEND_STEPS:
                return bool(self.request_of_children(DesiredState.RUN, after=[DesiredState.SUSPEND]))
        return decision.action is not PipelineAction.NONE

    @contextmanager
    def _while_running(self) -> Iterator[bool]:
        with self.making_a_child():
            yield self.experiment.desired_state == DesiredState.RUN
