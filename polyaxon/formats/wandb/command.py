"""Reads `command`, and fills in its macros for a trial. Each value becomes one quoted word of a shell's command."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from polyaxon.formats.core.report import Cursor, did_you_mean
from polyaxon.formats.core.shell_data import reads_as_code
from polyaxon.spawners.wandb import JSON_FILE
from polyaxon.spec.scalars import shown, typed

DEFAULT = ("${env}", "${interpreter}", "${program}", "${args}")
PROGRAM, ARGS_FILE = "${program}", "${args_json_file}"
FIXED = {"${env}": "/usr/bin/env", "${interpreter}": "python"}


def _pairs(prefix: str) -> Callable[[Mapping[str, Any]], Iterable[str]]:
    return lambda params: (f"{prefix}{name}={value}" for name, value in params.items())


def _without_booleans(params: Mapping[str, Any]) -> Iterable[str]:
    kept = ((name, value) for name, value in params.items() if value is not False)
    return (f"--{name}" if value is True else f"--{name}={value}" for name, value in kept)


ARGUMENTS: dict[str, Callable[[Mapping[str, Any]], Iterable[str]]] = {
    "${args}": _pairs("--"),
    "${args_no_hyphens}": _pairs(""),
    "${args_append_hydra}": _pairs("+"),
    "${args_override_hydra}": _pairs("++"),
    "${args_no_equals}": lambda params: (word for name in params for word in (f"--{name}", str(params[name]))),
    "${args_no_boolean_flags}": _without_booleans,
    "${args_json}": lambda params: [json.dumps(params)],
}
MACROS = (*FIXED, PROGRAM, *ARGUMENTS, ARGS_FILE)
_VARIABLE = re.compile(r"(?a)\$\{envvar:([A-Za-z_]\w*)\}")


def read_command(at: Cursor, program: str | None, program_at: Cursor) -> list[str]:
    """Returns the words, in which only the macros that wait for a trial are left."""
    if at.is_written and not isinstance(at.node.value, list):
        at.error("this is not a list of words; write one `- word` a line, such as `- python` and `- ${program}`")
        return []
    entries = [(_word(one), one) for one in at] or [(word, at) for word in DEFAULT]
    if program is None and program_at.is_valid and any(word == PROGRAM for word, _ in entries):
        program_at.blocker("there is no program to run; add `program: train.py`, here or in a further -f")
    elif program and not any(word == PROGRAM or program in word for word, _ in entries):
        program_at.warning(f"this has no effect, since the command has no {PROGRAM}")
    fixed = FIXED | {PROGRAM: program or "PROGRAM"}
    words: list[str] = []
    for word, entry in entries:
        if word.startswith("${") and word.endswith("}") and word not in MACROS and not _VARIABLE.search(word):
            advice = did_you_mean(word, MACROS) or "write a variable as ${envvar:NAME}"
            entry.warning(f"{shown(word)} is no macro, so it is left out, as in W&B; {advice}")
            continue
        if word not in MACROS and (inner := next((macro for macro in MACROS if macro in word), None)):
            entry.warning(f"{inner} is replaced only as a whole element, as in W&B; give it a `-` of its own")
        words.append(_as_data(fixed.get(word, word), words, entry))
    if not words or words[0] in (*ARGUMENTS, ARGS_FILE) or words[0].startswith("-"):
        at.error("this does not start with a program; begin with `- ${env}`, `- ${interpreter}` and `- ${program}`")
    return words


def script(words: Sequence[str], params: Mapping[str, Any]) -> str:
    """Returns a trial's command, for a shell. The job's shell fills in the variables."""
    quoted: list[str] = []
    for word in words:
        if word in ARGUMENTS:
            quoted += map(_quoted, ARGUMENTS[word](params))
        else:
            quoted.append(f'"${JSON_FILE}"' if word == ARGS_FILE else _with_variables(word))
    return " ".join(quoted)


def code_paths(words: Sequence[str], program: str | None) -> list[str]:
    """Returns the relative paths at which the command's script or module may be."""
    paths = [word for word in words if word == program or word.endswith((".py", ".sh"))]
    for flag, module in pairwise(words):
        stem = module.replace(".", "/")
        paths += [f"{stem}.py", f"{stem}/__main__.py"] if flag == "-m" else []
    return [path for path in paths if not path.startswith(("/", "-")) and "${" not in path]


def _quoted(word: str) -> str:
    """Python prints a map with single quotes, which are easier to read within double ones."""
    return f'"{word}"' if "'" in word and not re.search(r'["$`\\!]', word) else shlex.quote(word)


def _word(at: Cursor) -> str:
    if isinstance(at.node.value, dict | list):
        at.error(f"{shown(at.node.value)} is not a word; put it in quotes")
    value = typed(written := at.node.plain())
    # The agent reads YAML 1.1, to which `1e-5` and the commit `12e45` are text.
    return str(written if isinstance(value, float) and "." not in str(written) else value)


def _as_data(word: str, before: Sequence[str], at: Cursor) -> str:
    """Keeps values out of a word that is shell code, as after `bash -c`. That shell expands the variables itself."""
    if not (word in ARGUMENTS or _VARIABLE.search(word)) or not reads_as_code([*before[:30], *before[30:][-30:]]):
        return word
    if word in ARGUMENTS:
        at.error(f'a shell would run the values here as code; write `- bash`, `- run.sh`, `- {word}`, and use "$@"')
    elif "'" in word:
        at.error('a shell would run the variable here as code; write it as that shell does, "$NAME"')
    return _VARIABLE.sub(r"${\1?}", word)


def _with_variables(word: str) -> str:
    pieces = _VARIABLE.split(word)
    pieces[::2] = [text and shlex.quote(text) for text in pieces[::2]]
    pieces[1::2] = [f'"${{{name}?is not set; pass it with --env}}"' for name in pieces[1::2]]
    return "".join(pieces) or "''"
