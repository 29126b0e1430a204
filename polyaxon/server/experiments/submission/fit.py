"""Checks that a gang would fit its quotas and the nodes if nothing else ran."""

from collections.abc import Sequence

from django.conf import settings

from polyaxon.admission.amounts import from_user_units
from polyaxon.admission.explanations import never_fits, never_within_quota
from polyaxon.admission.placement import Demand
from polyaxon.admission.resource_quotas import limits_of, never_within
from polyaxon.backends.base import Backend, ClusterSnapshot, Review, Unavailable
from polyaxon.backends.registry import capabilities
from polyaxon.formats.reader import advice_for
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.capacity import nodes_of
from polyaxon.server.experiments.models import Relation
from polyaxon.server.experiments.queue import needs_of, totals_of
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.spawners.plan import Plan
from polyaxon.spawners.registry import make_plan


def review_fit(draft: Draft, plan: Plan, backend: Backend, review: Review) -> None:
    """Adds why the plan could never start. A trial waits instead if its whole group has lost its room."""
    try:
        cluster = backend.cluster_snapshot(with_pods=False)
    except Unavailable:  # then it waits, and says why
        cluster = ClusterSnapshot(None)
    if cluster.namespace:
        cluster.namespace.review(plan, review)
    room = _review_room(draft, plan, backend, cluster)
    review.notes.extend(room.notes)
    review.warnings.extend(room.warnings)
    group = draft.parent if draft.relation == Relation.TRIAL else None
    # The group fitted when it was submitted. Refusals would spend all its other trials within seconds.
    if room.refusals and not (group and _review_room(draft, group.plan, backend, cluster).refusals):
        review.refusals.extend(room.refusals)


def check_fit(draft: Draft) -> None:
    """Raises InvalidSpec if it could never start, which is worth knowing before the code is uploaded."""
    review_fit(draft, make_plan(draft.spec), backend_named(draft.backend), review := Review())
    draft.refuse(review.refusals)


def _review_room(draft: Draft, plan: Plan, backend: Backend, cluster: ClusterSnapshot) -> Review:
    review = Review(never_within_quota(totals_of(plan), from_user_units(draft.project.quota)))
    needs = needs_of(plan, backend.demands(plan), cluster.namespace)
    if cluster.namespace:
        for why in never_within(needs.charges, limits_of(cluster.namespace.quotas))[:1]:
            _refuse_unless_forced(plan, review, why, "the quota changes")
    if needs.demands:
        _review_nodes(plan, needs.demands, cluster, review)
    return review


def _review_nodes(plan: Plan, demands: Sequence[Demand], cluster: ClusterSnapshot, review: Review) -> None:
    advice, nodes = advice_for(plan.spec), nodes_of(cluster, settings.BACKEND)
    if cluster.note:
        review.notes.append(cluster.note)
    if cluster.nodes is None or not (why := never_fits(demands, nodes)):
        return
    if plan.total_resources.gpu or plan.total_resources.tpu:
        why += f". On offer: {settings.PROFILE.describe_accelerators(nodes)}{advice.drop_accelerators}"
    if capabilities(settings.BACKEND).pods and any(replica.settings.preemptible for replica in plan.replicas):
        why += ". `preemptible: true` keeps it to spot nodes"
    if "/preemptible-" in why:
        why += advice.other_tpu
    _refuse_unless_forced(plan, review, why, "the nodes change")


def _refuse_unless_forced(plan: Plan, review: Review, why: str, until: str) -> None:
    if plan.spec.admission.force:
        review.warnings.append(f"this waits until {until}: {why}")
    else:
        review.refusals.append(f"this can never start: {why}{advice_for(plan.spec).force}")
