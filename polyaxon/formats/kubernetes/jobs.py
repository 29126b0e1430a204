"""Lists the readers of the manifests that are one job, which a sweep's manifest may hold as its trial."""

from collections.abc import Callable

from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.kubernetes.batch import reader as batch
from polyaxon.formats.kubernetes.jobset import reader as jobset
from polyaxon.formats.kubernetes.kubeflow import reader as kubeflow
from polyaxon.formats.kubernetes.kubeflow.sections import KINDS

Reader = Callable[[Cursor, Given], Reading]

JOB_READERS: dict[str, Reader] = {
    batch.KIND: batch.read,
    jobset.KIND: jobset.read,
    **dict.fromkeys(KINDS, kubeflow.read),
}
