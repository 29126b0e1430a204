"""The `dockerfile` of an `init` entry, and the Dockerfile that it stands for."""

import json
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from polyaxon.formats.core.validation import Text, VariableName
from polyaxon.spec.fields import Count, Section, matching

Line = Annotated[str, matching(r"[^\r\n]{1,2000}", "one line", "write it with no line break")]
Value = Annotated[Text, matching(r"[^\r\n]*", "one line", "an image's variable can hold no line break")]


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_pairs(value: Any) -> Any:
    return list(value.items()) if isinstance(value, dict) else value


Copies = Annotated[list[Line | tuple[Line, Line]], BeforeValidator(_as_list)]


class DockerfileSection(Section):
    image: Line
    env: Annotated[list[tuple[VariableName, Value]], BeforeValidator(_as_pairs)] = []
    path: Annotated[list[Line], BeforeValidator(_as_list)] = []
    copy_: Copies = Field([], alias="copy")
    postRunCopy: Copies = []
    run: Annotated[list[Text], BeforeValidator(_as_list)] = []
    langEnv: Line | None = None
    uid: Count | None = None
    gid: Count | None = None
    username: Line = "polyaxon"
    filename: Line = "Dockerfile"
    workdir: Line = "/code"
    workdirPath: Line | None = None
    shell: Line = "/bin/bash"

    @property
    def text(self) -> str:
        variables = [(name, self.langEnv) for name in ("LC_ALL", "LANG", "LANGUAGE") if self.langEnv]
        variables += [("SHELL", self.shell), *(("PATH", f"${{PATH}}:{folder}") for folder in self.path), *self.env]
        user = f"groupadd -g {self.gid} -r polyaxon && useradd -r -m -g polyaxon -u {self.uid} {self.username}"
        lines = [
            f"FROM {self.image}",
            *(f"ENV {name} {value}" if value else f'ENV {name}=""' for name, value in variables),
            f"WORKDIR {self.workdir}",
            *map(self._copy, self.copy_),
            # As JSON a step is one line, whatever it holds.
            *(f"RUN {json.dumps(['/bin/sh', '-c', step]) if _has_lines(step) else step.strip()}" for step in self.run),
            *map(self._copy, self.postRunCopy),
            *[f"RUN {user}"] * bool(self.uid and self.gid),
            *([self._copy(self.workdirPath)] if self.workdirPath else []),
        ]
        return "".join(f"{line}\n" for line in lines)

    def _copy(self, listed: str | tuple[str, str]) -> str:
        source, target = (listed, self.workdir) if isinstance(listed, str) else listed
        return f"COPY {source} {target}"


def _has_lines(step: str) -> bool:
    return "\n" in step.strip()
