"""Turns commands, as YAML delivers them, into the script that their author meant."""

import re

from polyaxon.formats.core.limits import MAX_TEXT_BYTES
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.tree import Node
from polyaxon.formats.core.validation import fits_a_process

_QUOTED = r"""'[^']*'?|"(?:\\.|[^"\\])*+"?|\\."""
_COMMENT = r"(?<!\S)#[^\n]*"
_HERE_DOCUMENT = r"""(?<!<)<<-?[ ]*['"\\]?(?P<end>[A-Za-z_]\w*).*?(?:\n[ \t]*(?P=end)(?=\n)|\Z)"""
_SHELL_LINE = re.compile(rf"((?:{_HERE_DOCUMENT}|{_COMMENT}|{_QUOTED}|[^\n])*)\n?", re.DOTALL)

_BACKSLASH_AT_A_BREAK = re.compile(r"(?<!\\)\\++(?=\s|\Z)")
_REST_OF_LINE_IS_BLANK = re.compile(r"[ \t]*(\n|\Z)")
_QUOTED_OR_STRAY_BACKSLASH = re.compile(rf"(?P<stray>(?<= )\\ (?=\S)|(?<= )\\\\ (?=--)|\\(?= --)|\\\Z)|{_QUOTED}")

_CANNOT_START_A_COMMAND = re.compile(r"[ \t]*(-|&&|\|)")
_NEEDS_ITS_LINE_BREAK = re.compile(rf"{_COMMENT}|(?<!<)<<(?!<)")
_OPENS_A_BLOCK = re.compile(
    r"""(^|[;&|(])\s*+(if|then|elif|else|for|while|until|do|case)(\s|$)
    | (?<![{$])\{(\s|$) | \((?![^()]*+[()]) # a group or a subshell
    | ^[^(]*\)  # a pattern of `case`""",
    re.VERBOSE,
)
_ESCAPES_AN_AND_LIST = re.compile(rf"[\n;]|\|\||(?<![&<>|])&(?!&)|{_COMMENT}")
_NEEDS_ARGUMENTS = re.compile(r"(\S*/)?(python[0-9.]*|bash|sh|Rscript|julia|torchrun|mpirun|horovodrun)")


def unwrap_commands(at: Cursor) -> None:
    """Mends, in place, the commands whose lines YAML has folded, which leaves their `\\` to escape a space."""
    roles = (at / "roles" / name / "cmd" for name in (at / "roles").node.entries)
    for commands in (at / "run", at / "build" / "build_steps", at / "build_steps", *roles):
        _unwrap(commands.node)
    for step in at / "steps":
        unwrap_commands(step)


def clean(lines: list[str], at: Cursor) -> list[str]:
    """Returns the non-empty commands, trimmed, and without the backslashes of lines folded by an earlier tool."""
    nodes = at.node.children or [at.node]
    return [command for line, node in zip(lines, nodes, strict=False) if (command := _trimmed(line, node))]


def checked_script(lines: list[str], at: Cursor) -> str | None:
    if not (text := script(lines, at)):
        at.error("the command is empty; write what to run, such as `python train.py`")
    try:
        return fits_a_process(text)
    except ValueError as error:
        at.error(str(error))
        return None


def script(lines: list[str], at: Cursor) -> str:
    commands = clean(lines, at)
    if any(re.search(r"(?<!\\)\n[ \t]*--\w", command) for command in commands):
        at.warning("a line starts with an option, but runs as a command of its own; end the line before it with \\")
    if len(commands) <= 1:
        return "".join(commands)
    if _NEEDS_ARGUMENTS.fullmatch(commands[0]) or any(command.startswith("-") for command in commands):
        at.warning(
            "each item runs as a command of its own, unlike in Kubernetes; put a command's arguments in its item"
        )
    return " && ".join(map(_as_one_step, commands))


def _as_one_step(command: str) -> str:
    """Wraps a command in braces if needed: in `a && b; c`, c would run and decide the status even if a failed."""
    return f"{{ {command}\n}}" if _ESCAPES_AN_AND_LIST.search(_without_quoted_text(command)) else command


def _unwrap(node: Node) -> None:
    for child in node.children:
        _unwrap(child)
    if not isinstance(node.value, str) or not node.span or node.span.style in ("|", '"'):
        return
    if len(node.value) > MAX_TEXT_BYTES:
        return  # It is refused later, and would take long here.
    # These styles have no escapes, so the backslashes of the value are those of the source, in order.
    source = node.span.source
    ends_a_line = (
        _REST_OF_LINE_IS_BLANK.match(source, found.end()) for found in _BACKSLASH_AT_A_BREAK.finditer(source)
    )
    marked = _BACKSLASH_AT_A_BREAK.sub(lambda found: "\0" if next(ends_a_line, None) else found[0], node.value)
    node.value = _join_continuations(re.sub(r" ?\0\s*", " ", marked))


def _join_continuations(text: str) -> str:
    """Joins an indented line to its command, unless it is a block's body. YAML keeps the breaks around both."""
    commands: list[list[str]] = []
    may_go_on, hanging_indent = False, None
    for line, _ in _SHELL_LINE.findall(text):
        code, indent = _without_quoted_text(line), len(line) - len(line.lstrip())
        hangs = hanging_indent is not None and indent > hanging_indent
        if may_go_on and (hangs or _CANNOT_START_A_COMMAND.match(line)):
            commands[-1].append(line.lstrip())
        else:
            commands.append([line])
            hanging_indent = indent
        if not line or _OPENS_A_BLOCK.search(code):
            hanging_indent = None
        may_go_on = not _NEEDS_ITS_LINE_BREAK.search(code)
    return "\n".join(" ".join(parts) for parts in commands).rstrip("\n")


def _without_quoted_text(command: str) -> str:
    return re.sub(_QUOTED, "_", command, flags=re.DOTALL)


def _trimmed(line: str, node: Node) -> str:
    if node.is_literal_block or "\n" in line.strip():
        return line.lstrip().rstrip("\n").removesuffix(" \\")
    return _QUOTED_OR_STRAY_BACKSLASH.sub(lambda found: "" if found["stray"] else found[0], line.strip()).rstrip()
