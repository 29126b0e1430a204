"""Rewrites a script so that it fails when any of its commands fails.

`set -e -o pipefail` is not enough. It overlooks `a` in `a && b` and the jobs of a bare `wait`, it takes `| head` for a
failure, and dash has no pipefail. The rewritten script keeps its lines, and calls the functions of `agent/strict.sh`.
"""

import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from polyaxon.spawners.shell_syntax import AndOr, Command, Pipeline, UnknownSyntax, parse

MAX_REWRITTEN_BYTES = 110_000
"""The longest rewritten script. Linux limits an argument to 128 KiB, and backends add their exports."""
NATIVE_PIPEFAIL = "_polyaxon_pipefail; "

TEST = re.compile(
    r"(\[|\[\[|\(\(|test|[ef]?grep|cmp|diff|pgrep|pidof|which|type|hash|mountpoint|nvidia-smi"
    r"|command -[vV]|kill -0)( |$)"
)
"""Commands whose exit status is an answer, as in `[ -f x ] && echo y`."""
VARIABLE = re.compile(r'"?\$\{?\w+\}?"?')
"""Matches a variable used as a command. It is a test only if it holds `true` or `false`: `$DEBUG && set -x`."""
ACTIVATORS = ("source", ".", "conda", "mamba", "micromamba", "module", "spack", "pyenv", "nvm", "workon", "deactivate")
"""Commands that run, in the script's own shell, code that was not written for `set -e`."""
ARITHMETIC_ASSIGNMENT = re.compile(r"\+\+|--|[^=!<>]=[^=]")
HANDLES_ITS_PIPES = re.compile(r"\+[a-z]*o +pipefail|PIPESTATUS|lastpipe|[<>]&[678]\b|(?<![\w$.-])[678][<>]")
"""Matches a script that relies on the shell's own pipelines, or uses the descriptors that the rewrite needs."""
TURNS_ERREXIT_OFF = re.compile(r"set\s[^;\n]*\+(\w*e|o\s+errexit)")
COMMENT = re.compile(r"(?<!\S)#.*")
FUNCTION = re.compile(r"function\s+([\w.:-]+)|(?<![\w.:-])([\w.:-]++)\s*\(\s*\)")


class Edit(NamedTuple):
    at: int
    text: str
    replaces: int = 0


@lru_cache(maxsize=16)
def strict(script: str, scripts_path: str) -> str:
    """Returns the script as it is to be run. A single plain command stays as it is."""
    prelude = f". {shlex.quote(scripts_path)}/strict.sh; "
    try:
        lists = parse(script)
    except UnknownSyntax:
        return prelude + NATIVE_PIPEFAIL + script

    keeps_pipes = bool(HANDLES_ITS_PIPES.search(COMMENT.sub("", script)))
    waits = [stage for found in lists for stage in _commands(found) if stage.name == "wait"]
    # After `wait -n` or `wait %1` we could not tell which job the script has seen to.
    checks_jobs = bool(waits) and not any(word[0] in "-%" for wait in waits for word in wait.words[1:])
    # busybox turns `set -e` off within `$(...)`. `$(<file)` must stay as it is.
    openers = [found.start for found in lists if found.opens_substitution and script[found.start] != "<"]
    edits = [] if TURNS_ERREXIT_OFF.search(script) else [Edit(start, "set -e; ") for start in openers]
    edits += [edit for found in lists for edit in _edits(found, keeps_pipes=keeps_pipes, checks_jobs=checks_jobs)]
    edits += _around_traps(lists, script)
    if not edits and len(lists) == 1 and len(list(_commands(lists[0]))) == 1 and lists[0].start == 0:
        return script
    rewritten = _apply(edits, script)
    if len(rewritten.encode()) > MAX_REWRITTEN_BYTES:
        return prelude + NATIVE_PIPEFAIL + script
    return prelude + NATIVE_PIPEFAIL * keeps_pipes + rewritten


def _edits(found: AndOr, *, keeps_pipes: bool, checks_jobs: bool) -> Iterator[Edit]:
    """Yields one list's edits. Each `a && b` after the last `||` is split, so that `set -e` applies to `a`."""
    handled = max((n + 1 for n, operator in enumerate(found.operators) if operator[0] == "||"), default=0)
    if found.pipelines[-1].stages[0].name == "break":  # `train && break` is how a loop tries again
        handled = len(found.operators)
    splits = not found.is_condition and not all(map(_is_test, found.pipelines[handled:-1]))
    closers, open_case = ["; }"], ""
    if splits:
        yield Edit(found.start, "{ ")
    for n, pipeline in enumerate(found.pipelines):
        is_tested = found.is_condition or n < len(found.operators)
        is_unhandled = not (found.is_condition or pipeline.is_negated) and handled <= n < len(found.operators)
        first = pipeline.stages[0]
        if not pipeline.pipes:
            yield from _single_command(first, is_tested=is_tested, checks_jobs=checks_jobs)
            if is_unhandled and VARIABLE.fullmatch(" ".join(first.words)):
                yield Edit(first.start, "{ ")
                yield Edit(first.end, f" || _polyaxon_unless_false {first.name}; }}")
        elif not (keeps_pipes or first.name == "jobs"):  # in a further subshell, `jobs` would see none
            if not (is_tested and _is_test(pipeline)):
                yield from _checked_pipeline(pipeline)
            elif is_unhandled:  # only its last stage is the test
                yield Edit(first.start, "{ ")
                yield from _checked_pipeline(pipeline, "answers")
                yield Edit(pipeline.stages[-1].end, " || _polyaxon_unless_no; }")
        for stage in pipeline.stages:
            yield from _checked_loop(stage)
        if splits and handled <= n < len(found.operators):
            if _is_test(pipeline):
                yield Edit(found.operators[n].start(), "&& { ", replaces=2)
                closers, open_case = [*closers, open_case, "; }"], ""
            else:  # Unlike `if`, `case` keeps `$_` for `mkdir x && cd $_`.
                yield Edit(found.operators[n].start(), f"{open_case}; case $? in (0) ", replaces=2)
                open_case = ";; (*) _polyaxon_status;; esac"
    if splits:
        yield Edit(found.end, open_case + "".join(reversed(closers)))
    if found.ampersand and checks_jobs:
        yield Edit(found.ampersand - 1, "& _polyaxon_started; ", replaces=1)


def _checked_pipeline(pipeline: Pipeline, mode: str = "") -> Iterator[Edit]:
    """Yields edits by which each stage reports on descriptor 8 to an added stage, which gives the exit status."""
    stages = pipeline.stages
    yield Edit(stages[0].start, "{ { _polyaxon_begin && :; ")
    for n, stage in enumerate(stages):
        # `tail -f` ends when it sees that its reader has gone, so its pipe must not be held open.
        watches_input = n > 0 and stages[n - 1].name not in ("tail", "journalctl")
        yield Edit(stage.start, f"( _polyaxon_stage {n + 1} {int(watches_input)} && :; ( ")
        yield Edit(stage.end, " ) 7>&- 8>&-; exit )")  # without `exit`, busybox makes the two subshells one
    yield Edit(stages[-1].end, f"; }} | _polyaxon_pipeline {len(stages)} {mode}; }} 7>&1")


def _checked_loop(command: Command) -> Iterator[Edit]:
    """Yields edits that turn a failure in `for x in $(...)` into one more item, at which the loop fails."""
    if command.loop and command.loop.substitutions:
        for start in command.loop.substitutions:
            yield Edit(start, "$(trap '_polyaxon_listed $?' EXIT; ", replaces=2)
        yield Edit(command.loop.body, f' _polyaxon_item "${command.loop.variable}";')


def _single_command(command: Command, *, is_tested: bool, checks_jobs: bool) -> Iterator[Edit]:
    if command.name in ACTIVATORS:
        yield Edit(command.start, "{ _polyaxon_relax; ")
        yield Edit(command.end, "; _polyaxon_restore; }")
    elif command.name == "wait" and checks_jobs:
        yield Edit(command.name_start, "_polyaxon_")
    elif command.name in ("((", "let") and not is_tested and ARITHMETIC_ASSIGNMENT.search(" ".join(command.words)):
        yield Edit(command.start, "{ ")  # `((i++))` has the status 1 when i was 0
        yield Edit(command.end, " || :; }")


def _around_traps(lists: list[AndOr], script: str) -> Iterator[Edit]:
    """Yields edits that let a script's SIGTERM trap go on to save, though the signal fails the running command."""
    traps = [command for found in lists for command in _commands(found) if _traps_a_stop(command)]
    if not traps:
        return
    for trap in traps:
        yield Edit(script.index(trap.words[1], script.index("trap", trap.start) + len("trap")), "'_polyaxon_trapped; '")
    # `||` lets the trap run before `set -e` acts, but it would also lift `set -e` inside a function.
    with_own_rules = {"", "eval", "trap", "((", *ACTIVATORS, *map("".join, FUNCTION.findall(script))}
    for found in lists:
        command, *others = _commands(found)
        is_checked = not (found.is_condition or found.ampersand or found.pipelines[0].is_negated)
        if is_checked and not others and command.name not in with_own_rules:
            yield Edit(command.end, " || _polyaxon_status")


def _traps_a_stop(command: Command) -> bool:
    if command.name != "trap" or len(command.words) < 3 or command.words[1].strip("'\"") in ("", "-", "--"):
        return False
    signals = {word.upper().removeprefix("SIG") for word in command.words[2:]}
    return bool(signals & {"TERM", "15"}) and not signals & {"EXIT", "0"}


def _is_test(pipeline: Pipeline) -> bool:
    last = pipeline.stages[-1]
    if last.body:
        return pipeline.is_negated or all(_is_test(inner) for found in last.body for inner in found.pipelines)
    written = " ".join(last.words)
    return pipeline.is_negated or bool(TEST.match(written) or (VARIABLE.fullmatch(written) and not pipeline.pipes))


def _commands(found: AndOr) -> Iterator[Command]:
    return (stage for pipeline in found.pipelines for stage in pipeline.stages)


def _apply(edits: list[Edit], script: str) -> str:
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: edit.at):
        pieces += [script[done : edit.at], edit.text]
        done = max(done, edit.at + edit.replaces)
    return "".join(pieces) + script[done:]
