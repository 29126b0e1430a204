"""Hands a Kubernetes manifest to the reader of its `kind`."""

from polyaxon.formats.core.reading import Advice, Dialect, Given, Reading
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.kubernetes.jobs import JOB_READERS
from polyaxon.formats.kubernetes.katib import reader as katib
from polyaxon.formats.kubernetes.katib.trial import instantiate
from polyaxon.formats.kubernetes.trainjob.sections import RUNTIME_KINDS
from polyaxon.lifecycle.diagnosis import Remedies
from polyaxon.spec.kinds import Kind
from polyaxon.spec.scalars import shown

READERS = {**JOB_READERS, katib.KIND: katib.read}
PARTS_OF_A_JOB = ("Service", "ConfigMap", *RUNTIME_KINDS)


def recognises(at: Cursor) -> bool:
    """A polyaxonfile's kind may be in any letter case, so `Job` and `Experiment` alone do not make a manifest."""
    keys, kind = at.node.entries, str((at / "kind").node.value)
    return "apiVersion" in keys or (kind in READERS and ("spec" in keys or kind.lower() not in set(Kind)))


def read(at: Cursor, given: Given) -> Reading:
    """Reads a manifest. Raises InvalidSpec at once for an unknown kind, as every key would then be an error."""
    kind = (at / "kind").node.value
    if reader := READERS.get(str(kind)):
        return reader(at, given)
    advice = did_you_mean(str(kind), READERS) or f"write {one_of(READERS)}"
    if kind in PARTS_OF_A_JOB:
        (at / "kind").error(f"a {kind} cannot run alone; add the job's file with -f")
    else:
        (at / "kind").error(f"{shown(kind)} is not a kind of manifest that is read; {advice}")
    raise at.report.failure()


REMEDIES = Remedies(
    package="use an image that has it",
    memory="raise the container's resources.limits.memory",
    shared_memory="mount there an emptyDir with `medium: Memory` and a larger sizeLimit, within the memory limit",
    disk="raise the container's resources.limits.ephemeral-storage, or write to a persistent volume",
    scratch_volume="raise that emptyDir's sizeLimit",
)
ADVICE = Advice(
    remedies=REMEDIES,
    pass_param="pass it in the command, as in --{name}=${{trialParameters.NAME}}, and have the script use that",
    report_metric="have the primary pod print it as NAME=VALUE, or report it as metricsCollectorSpec says",
    report_example='print("{name}=0.31")',
)
DIALECT = Dialect("kubernetes", recognises, read, instantiate, advice=ADVICE)
