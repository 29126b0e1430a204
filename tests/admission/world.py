"""A cluster of GPU nodes on paper, with admission run round after round."""

from collections import Counter
from dataclasses import replace

from polyaxon.admission.amounts import RUNNING
from polyaxon.admission.ledger import AdmissionRequest, Allocation, Ledger, Needs
from polyaxon.admission.placement import Demand, Node, total_demand
from polyaxon.admission.queue import admit


def nodes_with(*gpus):
    return [Node(f"node-{number}", Counter(gpu=count)) for number, count in enumerate(gpus)]


def demands_for(*gpus):
    return [Demand([f"worker-{number}"], Counter(gpu=count)) for number, count in enumerate(gpus)]


class World:
    def __init__(self, *gpus, quotas=None, others=None):
        self.empty = Ledger.of(nodes_with(*gpus), others or {}, {p: Counter(q) for p, q in (quotas or {}).items()})
        self.waiting, self.allocations, self.preemptible, self.last_id = {}, {}, set(), 0

    def submit(self, *gpus, project=0, priority=0, preemptible=False):
        self.last_id += 1
        demands = demands_for(*gpus)
        totals = total_demand(demands) + Counter({RUNNING: 1})
        self.waiting[self.last_id] = AdmissionRequest(self.last_id, project, priority, Needs(totals, demands))
        self.preemptible |= {self.last_id} if preemptible else set()
        return self.last_id

    def round(self):
        decided = admit(self.empty, list(self.allocations.values()), list(self.waiting.values()))
        for pk, bindings in decided.admitted.items():
            self.allocations[pk] = Allocation(self.waiting.pop(pk), bindings, allows_preemption=pk in self.preemptible)
        for pk in decided.preempted:
            self.allocations[pk] = replace(self.allocations[pk], is_leaving=True)
        for pk, count in decided.overtaken.items():
            self.waiting[pk] = self.waiting[pk]._replace(overtaken=count)
        return decided

    def start(self, *gpus, **options):
        pk = self.submit(*gpus, **options)
        assert pk in self.round().admitted
        return pk

    def end(self, pk):
        allocation = self.allocations.pop(pk)
        if allocation.is_leaving:
            self.waiting[pk] = allocation.entry
