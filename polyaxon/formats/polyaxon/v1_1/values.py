"""The values of one run's params, and the names that its templates have."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from jinja2 import StrictUndefined, Undefined

from polyaxon.formats.core.limits import MAX_TEXT_BYTES
from polyaxon.formats.core.report import Cursor, did_you_mean
from polyaxon.formats.core.shell_data import is_plain
from polyaxon.formats.core.templates import Compiled, is_template
from polyaxon.formats.core.tree import Node
from polyaxon.formats.core.validation import fits_a_process
from polyaxon.formats.polyaxon.v1.rendering import AlreadyReported, MissingValue
from polyaxon.formats.polyaxon.v1_1.facts import why_too_early
from polyaxon.formats.polyaxon.v1_1.jinja import Jinja
from polyaxon.formats.polyaxon.v1_1.params import Param
from polyaxon.formats.polyaxon.v1_1.rendering import Names, Renderer, as_json
from polyaxon.spec.scalars import typed
from polyaxon.spec.workload import Scope

_ANY_PARAM = re.compile(r"(?<![\w./-])params\b")
_ONE_PARAM = re.compile(r"""(?<![\w./-])params(?:\.(\w+)|\[['"]([^'"]{1,200})['"]\])""")
_OF_ALL_PARAMS = ("as_args", "get", "items", "keys", "values")
_TAKES_A_LATE_VALUE = re.compile(r"(?<![0-9])\.container\.((command|args)(\.\d+)?|workingDir|env\.\d+\.value)$")
TOO_LATE = "an earlier run's output can go only into a container's command, args, env and workingDir; use a dag"
_UNKNOWN_GLOBALS = re.compile(r"\bglobals\.(store_path|namespace|user_email)\b")


class Params:
    """The params of one run. Each is computed on first use, so that they can use each other in any order."""

    def __init__(self, params: Mapping[str, Param], scope: Scope, globals_: dict[str, Any], jinja: Jinja) -> None:
        self.all = params
        self.data = {name for name in scope.data if name in scope.literal}
        """The params whose values came from a run, as far as they have been computed."""
        self.late = {name for name, param in params.items() if param.output_of}
        """The params that wait for an earlier run's output, as far as they have been computed."""
        self.renderer = Renderer(jinja, self._look_up, self._advise)
        self._scope, self._globals, self._jinja = scope, globals_, jinja
        self._outer = scope.inherited | scope.values
        self._values: dict[str, Any] = {}
        self._failed: set[str] = set()
        self._waiting: list[str] = []

    def values(self, names: Collection[str] | None = None) -> dict[str, Any]:
        """Returns the values of all params, or of those named. Those that have failed or must wait are left out."""
        values = {}
        for name in self.all if names is None else names:
            with suppress(AlreadyReported):
                values[name] = self._value(name)
        return values

    def recorded(self) -> dict[str, Any]:
        """Returns the values that a run has as its params. An output that is yet to come is none of them."""
        values = self.values()
        return {name: value for name, value in values.items() if value is not None or not self.all[name].is_output}

    def exported(self) -> dict[str, str]:
        """Returns the variables of `toEnv`."""
        values = self.values([name for name, param in self.all.items() if param.option("toEnv")])
        variables = {self.all[name].option("toEnv"): as_json(value) for name, value in values.items()}
        unsafe = (name for name in self.data.intersection(values) if not is_plain(as_json(values[name])))
        self.renderer.unsafe_variables.update(self.all[name].option("toEnv") for name in unsafe)
        return variables

    def _value(self, name: str) -> Any:
        if name in self._waiting:
            loop = " -> ".join([*self._waiting[self._waiting.index(name) :], name])
            self.all[name].at.error(f"these params use each other in a loop: {loop}; give one a plain value")
            raise AlreadyReported
        if name not in self._values and name not in self._failed:
            self._waiting.append(name)
            try:
                self._values[name] = self._compute(self.all[name])
            except AlreadyReported:
                self._failed.add(name)
            finally:
                self._waiting.pop()
        if name in self._failed:
            raise AlreadyReported
        return self._values[name]

    def _compute(self, param: Param) -> Any:
        declaration, uses, node = param.declaration, self.renderer.data_uses, param.at.node
        if param.name not in self._scope.literal:
            node = self.renderer.value(param.at, as_text=bool(declaration and declaration.takes_text))
        if self.renderer.data_uses > uses:
            self.data.add(param.name)
        self.renderer.data_uses = uses
        if not param.at.with_node(node).is_valid:
            raise AlreadyReported
        try:
            written = node.plain()
            value = declaration.convert(written, self._jinja) if declaration and written is not None else typed(written)
            fits_a_process(as_json(value))
        except ValueError as error:
            param.at.error(str(error))
            raise AlreadyReported from None
        return value

    def _look_up(self, compiled: Compiled, text: str, at: Cursor) -> Names:
        values, data = {}, []
        for name in compiled.names:
            is_hidden = self._waiting[-1:] == [name] and (name in self._outer or name in compiled.optional_names)
            if name in self.all and not is_hidden:
                with self._using([name], at):
                    values[name] = self._for_template(name)
                data += [name] * (name in self.data and not self._is_flag(name))
            elif name == "params":
                values[name] = self._described(text, at)
                data += [name] * bool(self.data.intersection(values[name]))
            elif name == "globals":
                values[name] = self._globals
                if found := _UNKNOWN_GLOBALS.search(text):
                    at.blocker(f"{found[0]} has no value here; write the value itself")
            elif name in self._outer or name in self._scope.unknown:
                values[name] = self._of_the_scope(name)
                data += [name] * (name in self._scope.data)
            elif name in ("connections", "init"):
                at.blocker(f"templates cannot read {name}; write the value itself, or pass it as a param")
                values[name] = Undefined()  # any part of it is empty, with no further warning
        if why := why_too_early(compiled, text, values, self._jinja):
            at.blocker(why)
        return Names(values, data)

    @contextmanager
    def _using(self, names: list[str], at: Cursor) -> Iterator[None]:
        """Refuses an earlier run's output where it would come too late: submission checks the rest of a pod."""
        try:
            yield
        except AlreadyReported:
            if self.late.intersection(names) and self._waiting:
                self.late.add(self._waiting[-1])
            elif self.late.intersection(names) and not _TAKES_A_LATE_VALUE.search(".".join(map(str, at.path))):
                at.error(TOO_LATE)
            raise

    def _of_the_scope(self, name: str) -> Any:
        if name in self._scope.unknown:
            raise AlreadyReported
        why = self._scope.missing.get(name)
        return StrictUndefined(why, exc=MissingValue) if why else self._outer[name]

    def _for_template(self, name: str) -> Any:
        value = self._value(name)
        return (f"--{name}" if value else "") if self._is_flag(name) else value

    def _is_flag(self, name: str) -> bool:
        declaration = self.all[name].declaration
        return bool(declaration and declaration.isFlag)

    def _described(self, text: str, at: Cursor) -> dict[str, Any]:
        """Returns `params`, with only those that the template can reach, since the others may not be known yet."""
        named = [after_a_dot or quoted for after_a_dot, quoted in _ONE_PARAM.findall(text)]
        words = set(named)
        reaches_all = len(_ANY_PARAM.findall(text)) > len(named) or not words.isdisjoint(_OF_ALL_PARAMS)
        names = [name for name in self.all if (name not in self._waiting if reaches_all else name in words)]
        self._jinja.spend(len(self.all))
        with self._using(names, at):
            described: dict[str, Any] = {name: self._description(self.all[name], at) for name in names}
        return described | {"as_args": [one["as_arg"] for one in described.values() if one["as_arg"]]}

    def _description(self, param: Param, at: Cursor) -> dict[str, Any]:
        value, declaration, printed = self._value(param.name), param.declaration, self._for_template(param.name)
        as_str = "" if printed is None else as_json(printed)
        as_arg = "" if value is None else as_str if self._is_flag(param.name) else f"--{param.name}={as_str}"
        if declaration and declaration.argFormat and value is not None:
            own = Renderer(self._jinja, lambda *_: Names({param.name: value}, []), lambda _: f"use {param.name}")
            rendered = own.value(at.with_node(Node(declaration.argFormat, at.node.place)), as_text=True)
            as_arg = str(rendered.value or "")
        described = {"value": value, "as_str": as_str, "as_arg": as_arg, "connection": param.option("connection")}
        return described | {"type": declaration and declaration.type}

    def _advise(self, name: str) -> str:
        return did_you_mean(name, [*self.all, *self._globals]) or "declare it under inputs, or give it a param"


def given_values(params: Params, names: Collection[str]) -> dict[str, Any]:
    """Returns the given params, typed. A template stays one, since another trial may give it another value."""
    written = {name: typed(params.all[name].at.node.plain()) for name in names}
    return params.values(names) | {name: value for name, value in written.items() if is_template(json.dumps(value))}


def check_total(values: Mapping[str, Any], at: Cursor) -> None:
    if len(json.dumps(values)) > MAX_TEXT_BYTES:  # A job gets them all in one variable.
        (at / "params").error(f"the params are over {MAX_TEXT_BYTES:,} bytes; put large values in a file")
