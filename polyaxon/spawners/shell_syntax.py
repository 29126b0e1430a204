"""Finds the commands, pipelines and `&&` lists of a shell script, by their positions in its text."""

import re
from dataclasses import dataclass, field

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_RESERVED = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\])(?=[ \t\n;&|()<>]|\Z)")
_END_OF_LIST = re.compile(r"\)|;;|;&|\Z")
_SEPARATOR = re.compile(r";(?![;&])|&(?![&>])")
_AND_OR = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|&|\|(?!\|)")
_REDIRECTION = re.compile(r"(?:\d*|\{\w+\})(<<<|<<-?|&>>?|[<>]&|>>|>\||<>|[<>](?!\())")
_FUNCTION_PARENTHESES = re.compile(r"\([ \t]*\)")
_ASSIGNMENT = re.compile(r"\w+(\[[^\]]*\])?\+?=")
_LITERAL = re.compile(r"""'[^']*'|\$'(?:\\.|[^'\\])*+'""", re.DOTALL)
_ESCAPE_OR_BACKTICKS = re.compile(r"\\.|`(?:\\.|[^`\\])*+`", re.DOTALL)
_CLOSERS = ("then", "elif", "else", "fi", "do", "done", "esac", "}")


class UnknownSyntax(Exception):
    """The script is malformed, or uses syntax that this parser does not know."""


@dataclass
class Loop:
    variable: str
    substitutions: list[int]
    """The position of each item that is an unquoted `$(...)`."""
    body: int


@dataclass
class Command:
    start: int
    end: int = 0
    words: list[str] = field(default_factory=list)
    """The program and its arguments, as written. `[[ ]]` and `(( ))` have their opening, and then their text."""
    body: list["AndOr"] = field(default_factory=list)
    """What a `{ }` group or a subshell holds."""
    loop: Loop | None = None
    name_start: int = 0
    assignments: list[int] = field(default_factory=list)
    """Where each `NAME=value` begins that comes before the program, or after `export` or `env`."""

    @property
    def name(self) -> str:
        return self.words[0] if self.words else ""


@dataclass
class Pipeline:
    stages: list[Command]
    pipes: list[re.Match[str]]
    is_negated: bool


@dataclass
class AndOr:
    """Pipelines that are joined by `&&` and `||`, or a single one."""

    start: int
    pipelines: list[Pipeline]
    operators: list[re.Match[str]]
    is_condition: bool
    opens_substitution: bool = False
    ampersand: int | None = None
    """Where the `&` that sends it to the background ends."""

    @property
    def end(self) -> int:
        return self.pipelines[-1].stages[-1].end


def parse(script: str) -> list[AndOr]:
    """Returns every list of the script, at any depth. Raises UnknownSyntax."""
    parser = _Parser(script)
    try:
        parser.commands()
    except RecursionError:
        raise UnknownSyntax from None
    if parser.at < len(script):
        raise UnknownSyntax
    return parser.found


def _takes_assignments(words: list[str]) -> bool:
    return all(word in ("exec", "export", "env") or _ASSIGNMENT.match(word) for word in words)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self.found: list[AndOr] = []
        self._here_documents: list[re.Pattern[str]] = []

    def commands(self, *, is_condition: bool = False) -> list[AndOr]:
        lists: list[AndOr] = []
        while True:
            self._skip_lines()
            if _END_OF_LIST.match(self.text, self.at) or self._reserved() in _CLOSERS:
                return lists
            lists.append(found := self._and_or(is_condition))
            self.found.append(found)
            if (separator := self._take(_SEPARATOR)) and separator[0] == "&":
                found.ampersand = separator.end()

    def _and_or(self, is_condition: bool) -> AndOr:
        found = AndOr(self.at, [self._pipeline()], [], is_condition)
        while operator := self._take(_AND_OR):
            self._skip_lines()
            found.operators.append(operator)
            found.pipelines.append(self._pipeline())
        return found

    def _pipeline(self) -> Pipeline:
        self._skip_blanks()
        start, is_negated = self.at, False
        while prefix := self._keyword("!", "time"):
            is_negated |= prefix == "!"
            self._take(re.compile(r"-p\b"))
        found = Pipeline([self._command()], [], is_negated)
        if not is_negated:
            found.stages[0].start = start  # where `time` is a program, it belongs to the first command
        while pipe := self._take(_PIPE):
            self._skip_lines()
            found.pipes.append(pipe)
            found.stages.append(self._command())
        return found

    def _command(self) -> Command:
        self._skip_blanks()
        command = Command(self.at)
        if is_compound := self._compound(command):
            command.end = self.at
        while True:
            if redirection := self._take(_REDIRECTION):
                self._redirect(redirection[1])
            elif not is_compound and (word := self._word()):
                if _ASSIGNMENT.match(word) and _takes_assignments(command.words):
                    command.assignments.append(self.at - len(word))
                if command.words or not _ASSIGNMENT.match(word):
                    command.name_start = command.name_start if command.words else self.at - len(word)
                    command.words.append(word)
            elif len(command.words) == 1 and self._take(_FUNCTION_PARENTHESES):
                return self._function(command.start)
            elif command.end:
                return command
            else:
                raise UnknownSyntax
            command.end = self.at

    def _compound(self, command: Command) -> bool:
        keyword = self._keyword("{", "if", "while", "until", "for", "select", "case", "[[", "function", "coproc")
        if keyword == "{":
            command.body = self._until("}")
        elif keyword == "if":
            self._branches()
        elif keyword in ("while", "until"):
            self._until("do", is_condition=True)
            self._until("done")
        elif keyword in ("for", "select"):
            command.loop = self._loop()
        elif keyword == "case":
            self._cases()
        elif keyword == "[[":
            while not self._keyword("]]"):
                if not self._word():
                    self._expect(r"[\n()<>&|]")
            command.words = ["[[", self.text[command.start : self.at]]
        elif keyword == "function":
            self._word()
            self._take(_FUNCTION_PARENTHESES)
            self.at = self._function(command.start).end
        elif keyword:
            raise UnknownSyntax
        elif self.text.startswith("((", self.at):
            self._arithmetic()
            command.words = ["((", self.text[command.start : self.at]]
        elif self.text.startswith("(", self.at):
            command.body = self._in_parentheses(1)
        else:
            return False
        return True

    def _function(self, start: int) -> Command:
        self._skip_lines()
        return Command(start, self._command().end)

    def _branches(self) -> None:
        while True:
            self._until("then", is_condition=True)
            self.commands()
            if not self._keyword("elif"):
                break
        self._keyword("else")
        self._until("fi")

    def _loop(self) -> Loop:
        self._skip_blanks()
        if self.text.startswith("((", self.at):
            self._arithmetic()
        words, substitutions = [], []
        while self._reserved() != "do" and (word := self._word()):
            words.append(word)
            if re.fullmatch(r"\$\([^(].*\)", word, re.DOTALL):
                substitutions.append(self.at - len(word))
        self._take(_SEPARATOR)
        self._until("do")
        loop = Loop("".join(words[:1]), substitutions, self.at)
        self._until("done")
        return loop

    def _cases(self) -> None:
        self._word()
        self._skip_lines()
        self._expect("in")
        while True:
            self._skip_lines()
            if self._keyword("esac"):
                return
            self._take(re.compile(r"\("))
            while self._word() and self._take(_PIPE):
                pass
            self._expect(r"\)")
            self.commands()
            self._take(re.compile(";;&|;;|;&"))

    def _until(self, closer: str, *, is_condition: bool = False) -> list[AndOr]:
        lists = self.commands(is_condition=is_condition)
        if not self._keyword(closer):
            raise UnknownSyntax
        return lists

    def _in_parentheses(self, opening: int) -> list[AndOr]:
        self.at += opening
        lists = self.commands()
        self._expect(r"\)")
        return lists

    def _redirect(self, operator: str) -> None:
        if not (target := self._word()):
            raise UnknownSyntax
        if operator in ("<<", "<<-"):
            indent, last_line = r"\t*" * (operator == "<<-"), re.sub(r"""['"\\]""", "", target)
            self._here_documents.append(re.compile(rf"^{indent}{re.escape(last_line)}$|\Z", re.MULTILINE))

    def _word(self) -> str:
        self._skip_blanks()
        start = self.at
        while self.at < len(self.text):
            if self.text.startswith(("<(", ">("), self.at):
                self._in_parentheses(2)
            elif self.text[self.at] == "(" and self.at > start and self.text[self.at - 1] in "=?*+@!":
                self._balanced()  # an array, or an extended pattern
            elif self.text[self.at] in " \t\n;&|()<>":
                break
            else:
                self._piece()
        return self.text[start : self.at]

    def _piece(self, *, is_quoted: bool = False) -> None:
        """Skips one character, or a whole quotation or expansion."""
        text, at = self.text, self.at
        if at >= len(text):
            raise UnknownSyntax
        if whole := _ESCAPE_OR_BACKTICKS.match(text, at) or (not is_quoted and _LITERAL.match(text, at)):
            self.at = whole.end()
        elif text[at] == "`" or (text[at] == "'" and not is_quoted):
            raise UnknownSyntax
        elif text[at] == '"':
            self.at += 1
            while not text.startswith('"', self.at):
                self._piece(is_quoted=True)
            self.at += 1
        elif text.startswith("$((", at):
            self.at += 1
            self._arithmetic()
        elif text.startswith("$(", at):
            for first in self._in_parentheses(2)[:1]:
                first.opens_substitution = True
        elif text.startswith("${", at):
            self.at += 2
            while not text.startswith("}", self.at):
                self._piece(is_quoted=is_quoted)
            self.at += 1
        else:
            self.at += 1

    def _arithmetic(self) -> None:
        self._balanced()
        if not self.text.endswith("))", 0, self.at):
            raise UnknownSyntax

    def _balanced(self) -> None:
        depth = 0
        while True:
            depth += self.text.startswith("(", self.at) - self.text.startswith(")", self.at)
            self._piece()
            if not depth:
                return

    def _reserved(self) -> str:
        self._skip_blanks()
        return found[0] if (found := _RESERVED.match(self.text, self.at)) else ""

    def _keyword(self, *wanted: str) -> str:
        if (word := self._reserved()) not in wanted:
            return ""
        self.at += len(word)
        return word

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self._skip_blanks()
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def _expect(self, pattern: str) -> None:
        if not self._take(re.compile(pattern)):
            raise UnknownSyntax

    def _skip_blanks(self) -> None:
        self.at = found.end() if (found := _BLANKS.match(self.text, self.at)) else self.at

    def _skip_lines(self) -> None:
        self._skip_blanks()
        while self.text.startswith("\n", self.at):
            for last_line in self._here_documents:
                self.at = found.end() if (found := last_line.search(self.text, self.at + 1)) else self.at
            self._here_documents.clear()
            self.at = min(self.at + 1, len(self.text))
            self._skip_blanks()
