"""Finds the files that plain installers read: pip, uv, conda and apt. What any other command reads is not known."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from polyaxon.builds.recipe import in_code
from polyaxon.builds.selection import DockerIgnore, Selection

INSTALLER = re.compile(
    r"(pip[\d.]*|python[\d.]* -m pip) (install|uninstall|download|cache|check|config|freeze|list|--version)"
    r"|uv (pip (install|sync|uninstall)|venv|cache|python install|--version)"
    r"|(conda|mamba|micromamba) ((env )?(create|update)|install|remove|clean|config|--version)"
    r"|apt(-get)? (-\S+ )*(update|install|upgrade|dist-upgrade|remove|purge|clean|autoclean|autoremove)"
)
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
INSTALLERS_VARIABLE = re.compile(r"PIP_|UV_|CONDA|MAMBA|APT_")
COMMENT = re.compile(r"""(^|[ \t])#[^\n\\'"]*$""", re.MULTILINE)
OPERATORS = ";&|()<>\n"
URL = re.compile(r"(--[\w-]+=)?(\w+\+)?(https?|ssh)://[^\s`(]*")
COMPUTED = re.compile(r"[$`{]|file:|^#|^--gr")
"""Matches a word whose files cannot be told from its text. pip's `--group` reads pyproject.toml."""
PACKAGE = re.compile(r"\w[\w.+-]*(\[[\w, -]*\])?([<>=!~:; ][^/@]*)?")
FLAG = re.compile(r"-[Uyqv]*|--(no-[\w-]+|upgrade|yes|quiet|user|pre|system|force-reinstall|break-system-packages)")
"""Matches the options that are known to take no path, so that a package may follow them."""
ARCHIVES = (".whl", ".zip", ".tgz", ".tar.gz", ".tar.bz2", ".conda", ".deb")
PROJECT_FILES = (".py", ".toml", ".cfg", ".conf", ".ini", ".html", ".htm")
"""The suffixes of files that may lead to any other: a project's build runs its code, and a page links to packages."""


class InstallerFiles:
    """Selects the files that installers name. Each method returns whether those are all that the installer reads."""

    def __init__(self, selection: Selection, ignored: DockerIgnore, context: str) -> None:
        self._selection, self._ignored, self._context = selection, ignored, context
        self._unread_requirements: list[str] = []
        """The requirements and environment files that have yet to be read."""
        self._is_complete: dict[str, bool] = {}

    def take_step(self, step: str) -> bool:
        try:
            commands = list(_commands(step))
        except ValueError:
            return False
        known = [self._command(words) for words in commands]
        while self._unread_requirements:
            known.append(self._read_requirements(self._unread_requirements.pop()))
        return all(known)

    def take_variable(self, name: str, value: str) -> bool:
        """Selects the files that a value names, as SSL_CERT_FILE's does. An installer's own may lead to others."""
        is_read = bool(INSTALLERS_VARIABLE.match(name))
        words = [word.strip('"') for word in value.split() if not URL.fullmatch(word)]
        paths = [in_code(word, self._context) for word in words if word]
        named = [
            path for path in paths if self._selection.is_file(path) or (is_read and self._selection.is_folder(path))
        ]
        for path in named:
            self._take(path)
        return not (is_read and (named or any(map(COMPUTED.search, words))))

    def _command(self, words: list[str]) -> bool:
        known = []
        while words and ((found := ASSIGNMENT.fullmatch(words[0])) or words[0] == "sudo"):
            known.append(
                not found or ("`" not in found[2] and "$(" not in found[2] and self.take_variable(*found.groups()))
            )
            words = words[1:]
        if not words:  # a variable for the commands that follow
            return False
        program, *arguments = words
        if self._is_outside_code(program):
            program = posixpath.basename(program)
        if program == "rm":  # as in `rm -rf /var/lib/apt/lists/*`
            return all(known) and all(re.fullmatch(r"-\w+", word) or self._is_outside_code(word) for word in arguments)
        if not INSTALLER.match(" ".join([program, *arguments])):
            return False
        if "config" in arguments[:3]:  # a setting is as good as a variable, for all later steps
            known.append(self.take_variable("PIP_CONFIG", " ".join(arguments)))
        if program == "uv":
            known.append(self._take_uv_settings())
        if arguments[0] == "env" and not {"-f", "--file"} & set(arguments):
            arguments = [*arguments, "environment.yml", "environment.yaml"]
        return all([*known, self._arguments(arguments, [self._context])])

    def _arguments(self, words: list[str], folders: list[str]) -> bool:
        known = True
        for before, word in zip(["", *words], words, strict=False):
            if URL.fullmatch(word):
                continue
            known &= not COMPUTED.search(word)
            follows_an_option = before.startswith("-") and "=" not in before and not FLAG.fullmatch(before)
            if PACKAGE.fullmatch(word) and not follows_an_option and not word.endswith(ARCHIVES):
                # It is a package even if the code has a folder of that name.
                paths = [path for folder in folders if self._selection.is_file(path := in_code(word, folder))]
            else:
                named = (in_code(part, folder) for part in _possible_paths(word) for folder in folders)
                paths = [path for pattern in named for path in self._selection.matching(pattern)]
            for path in paths:
                self._take(path)
                known &= self._selection.is_file(path) and not path.endswith(PROJECT_FILES)
                if self._selection.is_file(path) and not path.endswith(ARCHIVES + PROJECT_FILES):
                    self._unread_requirements.append(path)
        return known

    def _read_requirements(self, path: str) -> bool:
        """Reads pip's requirements or conda's environment, whose paths start at its own folder or at the context."""
        if path not in self._is_complete:
            text, folders = self._selection.text(path), [self._context, posixpath.dirname(path) or "."]
            lines = re.sub(r"(?m)(^|[ \t])#.*", "", text or "").replace("\r", "").replace("\\\n", "").split("\n")
            known = [self._line(line.strip().removeprefix("- "), folders) for line in lines]
            self._is_complete[path] = text is not None and all(known)
        return self._is_complete[path]

    def _line(self, line: str, folders: list[str]) -> bool:
        try:
            words = shlex.split(line)
        except ValueError:
            return False
        is_one_path = len(words) > 1 and "/" in words[0] and "://" not in line  # with a space, and no quotes
        return self._arguments([*words, *[line] * is_one_path], folders)

    def _take_uv_settings(self) -> bool:
        """Selects uv's settings files, in the working folder and above it. They may name any path."""
        known, parts = True, self._context.split("/")
        for folder in {"/".join(parts[:count]) for count in range(len(parts) + 1)}:
            for name in ("uv.toml", "pyproject.toml", ".python-version", ".python-versions"):
                if self._selection.is_file(path := in_code(name, folder)):
                    self._selection.take(path)
                    text = self._selection.text(path)
                    known &= name != "uv.toml" and text is not None and not re.search(r"\buv\b", text)
        return known

    def _take(self, path: str) -> None:
        self._selection.take(path)
        if self._selection.is_folder(path):
            self._selection.take_all(path, self._ignored)

    @staticmethod
    def _is_outside_code(word: str) -> bool:
        """Says whether it is a literal path outside the code."""
        return word.startswith("/") and in_code(word).startswith("/") and not COMPUTED.search(word)


def _commands(step: str) -> Iterator[list[str]]:
    """Yields the words of each command. An operator that does more than separate two comes as a command of its own."""
    tokens = shlex.shlex(COMMENT.sub("", step).replace("\\\n", "") + "\n", posix=True, punctuation_chars=OPERATORS)
    tokens.whitespace, tokens.whitespace_split, tokens.commenters = " \t", True, ""
    words: list[str] = []
    for token in tokens:
        if token == ">":  # what is written to is no input, as with an unquoted numpy>=2
            words += [word for word in [next(tokens, "")] if COMPUTED.search(word)]
        elif token and not token.strip(OPERATORS):
            yield from [words] * bool(words)
            yield from [[token]] * (token.strip("\n") not in ("", ";", "&&", "||"))
            words = []
        else:
            words.append(token)


def _possible_paths(word: str) -> set[str]:
    """Returns what may be a path in a word such as `--file=x`, `-rx`, `-Urx`, `.[dev]` or `name@./x`."""
    parts = {word, word.partition("=")[2], *re.split(r"[\s,;=@\[\]]", word)}
    options = filter(None, (re.match(r"-[UIyqv]*[a-zA-Z](.*)", part) for part in parts))
    return (parts | {option[1] for option in options}) - {""}
