"""Jinja as the original has it, within our sandbox: what is undefined is empty, and there are more filters."""

from typing import Any

from jinja2 import Undefined

from polyaxon.formats.core.templates import Sandbox
from polyaxon.formats.polyaxon.v1_1.patterns import Patterns


class Jinja(Sandbox):
    """A sandbox that spends the budget of another, if it is given one. A dag gives all its operations the same."""

    def __init__(self, outer: Sandbox | None = None) -> None:
        super().__init__()
        self._outer = outer
        self.patterns = Patterns()
        self.printed_empty: list[str] = []
        """The undefined names that templates have printed."""
        printed = self.printed_empty

        class Empty(Undefined):
            def __str__(self) -> str:
                printed.append(str(self._undefined_name))
                return ""

        self.undefined = Empty
        self.add_filters(
            map=self._map,
            map_format=lambda value, pattern, name=None: self.filters["format"](
                str(pattern).replace(f"%({name})", "%"), *[value] * max(str(pattern).count(f"%({name})"), 1)
            ),
            reverse=lambda value: value[::-1],
            sum=lambda values: sum(values),
            title=lambda value: str(value).title(),
            unique=lambda values: list(dict.fromkeys(values)),
        )

    @classmethod
    def within(cls, sandbox: Sandbox | None) -> "Jinja":
        return sandbox if isinstance(sandbox, Jinja) else cls(sandbox)

    def spend(self, cost: int) -> None:
        if self._outer:
            self._outer.spend(cost)
        else:
            super().spend(cost)

    def _map(self, values: Any, name: str = "", *args: Any, attribute: str | None = None, **options: Any) -> list[Any]:
        if attribute is not None:
            return [self._meter(self.getitem(item, attribute)) for item in values]
        if name not in self.allowed_filters:
            raise ValueError(f"{name[:40]} is not among the filters")
        return [self._meter(self.filters[name](item, *args, **options)) for item in values]
