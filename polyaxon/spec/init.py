"""What is prepared for a replica before its command starts. It is stored as JSON, so a new field needs a default.

Every path is absolute, as a pod has it. A local job has a folder of its own in the place of `Context.path`.
"""

from typing import Annotated, Literal

from pydantic import Field

from polyaxon.spec.fields import Frozen


class Context(Frozen):
    """The folder that each replica gets for its init steps, and where the run's own files appear in it."""

    path: str
    outputs: str
    """What is written here is kept as the run's outputs."""
    code: str
    """The uploaded code is here, if there is any."""
    starts_in_code: bool = True
    """Whether a pod with no working folder of its own starts in the uploaded code, rather than where its image says."""


class _Step(Frozen):
    path: str
    """The file or folder that it makes."""
    folder: str = ""
    """The folder that it fills, if that lies outside the context. The replica then gets that one too."""
    label: str = "init"
    """What a failure calls it, such as `init[0]`."""


class Clone(_Step):
    type: Literal["clone"] = "clone"
    url: str = ""
    repository: str = ""
    """The catalogue's repository, which has the credentials, and the URL unless that is given."""
    revision: str = ""
    flags: list[str] = []


class Write(_Step):
    type: Literal["write"] = "write"
    content: str
    mode: str = ""
    """As `chmod` takes it."""


class Copy(_Step):
    """A copy of a file or a folder: of an earlier run's outputs, of a volume, or else of the uploaded code."""

    type: Literal["copy"] = "copy"
    run: str = ""
    """Its uuid, id or name. Submission checks that the user may read it."""
    volume: str = ""
    """Its name in the catalogue."""
    source: str = "."
    """The path within that."""


InitStep = Annotated[Clone | Write | Copy, Field(discriminator="type")]
