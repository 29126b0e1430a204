"""Lists the readers of the manifests that are one job, which a sweep's manifest may hold as its trial."""

from collections.abc import Callable

from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.kubernetes.batch import reader as batch
from polyaxon.formats.kubernetes.jobset import reader as jobset
from polyaxon.formats.kubernetes.kubeflow import reader as kubeflow
from polyaxon.formats.kubernetes.kubeflow.sections import KINDS
from polyaxon.formats.kubernetes.objects.reader import with_objects
from polyaxon.formats.kubernetes.trainjob import reader as trainjob

Reader = Callable[[Cursor, Given], Reading]

_OF_THE_JOB_ALONE: dict[str, Reader] = {
    batch.KIND: batch.read,
    jobset.KIND: jobset.read,
    trainjob.KIND: trainjob.read,
    **dict.fromkeys(KINDS, kubeflow.read),
}


def _with_its_objects(read: Reader) -> Reader:
    return lambda at, given: with_objects(read(at, given), at)


JOB_READERS = {kind: _with_its_objects(read) for kind, read in _OF_THE_JOB_ALONE.items()}
