"""Parses MLflow's filters and orders, or raises BadQuery. docs/reference/query.md has the language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from polyaxon.query.mlflow.grammars import FAMILY_NAMES, Family, Grammar, Rule
from polyaxon.query.scanning import BadQuery, check_text, shown
from polyaxon.spec.messages import nearest

MAX_FILTER_LENGTH = 500_000
MAX_COMPARISONS = 100
MAX_VALUES = 10_000
MAX_PATTERN_LENGTH = 1000
MAX_ORDER_KEYS = 10

SPACE = re.compile(r"\s*")
# A quote that is doubled or follows a backslash does not end the text. MLflow keeps both characters, and so do we.
STRING = re.compile(r"""'(?:''|\\'|[^'])*'|"(?:""|\\"|[^"])*["]""")
NAME_PART = rf"(?:\w[\w$#]*+|`(?:``|[^`])*+`|{STRING.pattern})"
NAME = re.compile(rf"(?>{NAME_PART})(?:\.(?>{NAME_PART}))*")
NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?(?![\w.])")
OPERATOR = re.compile(r"[<>=!~]+|(?:IS\s+(?:NOT\s+)?NULL|(?:NOT\s+)?(?:IN|I?LIKE))\b", re.IGNORECASE)
AND, OR = re.compile(r"AND\b", re.IGNORECASE), re.compile(r"OR\b", re.IGNORECASE)
DIRECTION = re.compile(r"(?:ASC|DESC)\b", re.IGNORECASE)
OPENING, CLOSING, COMMA, DOT = (re.compile(re.escape(sign)) for sign in "(),.")
QUOTING = "put backticks around a name that holds other than letters, digits, _ and dots, as in metrics.`val/loss`"


@dataclass(frozen=True)
class Comparison:
    family: Family
    key: str
    """An attribute's own name, whichever alias was written."""
    operator: str
    value: Any = None
    """A text or a number; a tuple of texts for IN and NOT IN; None for IS NULL and IS NOT NULL."""


@dataclass(frozen=True)
class OrderKey:
    family: Family
    key: str
    descending: bool = False


def parse_filter(text: str, grammar: Grammar) -> list[Comparison]:
    """Returns the comparisons, which must all hold. As in MLflow, an AND too many or too few does no harm."""
    scanner, comparisons, values = Scanner(text), list[Comparison](), 0
    while not scanner.is_done:
        if scanner.take(AND):
            continue
        scanner.begin_term()
        if scanner.take(OR):
            raise scanner.error("MLflow's filters have no OR; search once for each alternative")
        if len(comparisons) == MAX_COMPARISONS:
            raise scanner.error(f"there are too many comparisons; write at most {MAX_COMPARISONS}")
        comparisons.append(found := _comparison(scanner, grammar))
        if (values := values + (len(found.value) if isinstance(found.value, tuple) else 0)) > MAX_VALUES:
            raise scanner.error(f"there are too many values; list at most {MAX_VALUES:,} in all")
    return comparisons


def parse_order(clauses: Sequence[str], grammar: Grammar) -> list[OrderKey]:
    """Parses clauses such as `metrics.loss DESC`."""
    keys = list[OrderKey]()
    for clause in clauses:
        scanner = Scanner(clause)
        if len(keys) == MAX_ORDER_KEYS:
            raise scanner.error(f"there are too many keys; order by at most {MAX_ORDER_KEYS}")
        family, key = _field(scanner, grammar)
        if (key if family is Family.ATTRIBUTE else family) not in grammar.ordered_by:
            known = [f"{name}.NAME" if isinstance(name, Family) else name for name in grammar.ordered_by]
            raise scanner.error(f"this has no order; {_advice(key, known)}")
        if any((family, key) == (earlier.family, earlier.key) for earlier in keys):
            raise scanner.error("it is ordered by this already; name it once")
        keys.append(OrderKey(family, key, scanner.take(DIRECTION).upper() == "DESC"))
        if not scanner.is_done:
            raise scanner.error_here(f"only ASC or DESC may follow the name; {QUOTING}")
    return keys


class Scanner:
    def __init__(self, text: str) -> None:
        check_text(text, MAX_FILTER_LENGTH)
        self._text, self._next = text, 0
        self._skip_space()
        self._last = self._term = self._next

    @property
    def is_done(self) -> bool:
        return self._next == len(self._text)

    def begin_term(self) -> None:
        self._last = self._term = self._next

    def take(self, pattern: re.Pattern[str]) -> str:
        """Returns the next token and moves past it, or returns "" if the pattern does not match there."""
        if not (found := pattern.match(self._text, self._next)):
            return ""
        self._last, self._next = found.span()
        self._skip_space()
        return found[0]

    def error(self, problem: str) -> BadQuery:
        """Returns an error about the token that was taken last."""
        return BadQuery(problem, self._last + 1, self._text[self._term :].rstrip())

    def error_here(self, problem: str) -> BadQuery:
        self._last = self._next
        rest = self._text[self._next :]
        is_unclosed = rest.startswith(tuple("'\"`")) and not NAME.match(rest)
        return self.error(f"this quote is never closed; add a {rest[0]}" if is_unclosed else problem)

    def _skip_space(self) -> None:
        self._next = SPACE.match(self._text, self._next).end()  # type: ignore[union-attr]


def _comparison(scanner: Scanner, grammar: Grammar) -> Comparison:
    if scanner.take(OPENING):
        raise scanner.error("MLflow's filters have no parentheses; join comparisons with AND")
    family, key = _field(scanner, grammar)
    rules = {Family.ATTRIBUTE: grammar.attributes, Family.DATASET: grammar.datasets}.get(family, {})
    if not (rule := grammar.families.get(family) or rules.get(key)):
        free = [f"{name}.NAME" for name in grammar.families] if family is Family.ATTRIBUTE else []
        raise scanner.error(f"there is no attribute {shown(key)}; {_advice(key, [*rules, *free])}")
    if not (operator := " ".join(scanner.take(OPERATOR).upper().split())):
        raise scanner.error_here(f"one of {', '.join(rule.operators)} must follow the name; {QUOTING}")
    if operator not in rule.operators:
        why = "its values are text; " if rule.type is str and operator[0] in "<>" else ""
        raise scanner.error(f"this takes no {shown(operator)}; {why}write one of {', '.join(rule.operators)}")
    if operator.endswith("NULL"):
        return Comparison(family, key, operator)
    if operator.endswith("IN"):
        return Comparison(family, key, operator, _list(scanner))
    value = _text(scanner, grammar) if rule.type is str else _number(scanner, grammar, rule)
    if operator.endswith("LIKE") and len(str(value)) > MAX_PATTERN_LENGTH:
        raise scanner.error(f"this pattern is too long; write at most {MAX_PATTERN_LENGTH:,} characters")
    return Comparison(family, key, operator, value)


def _field(scanner: Scanner, grammar: Grammar) -> tuple[Family, str]:
    if not (name := scanner.take(NAME)):
        raise scanner.error_here("a name is missing; write one such as tags.team")
    if scanner.take(DOT):
        raise scanner.error_here(f"a name must follow the dot; {QUOTING}")
    if re.fullmatch(r"`[^`]*`|\"[^\"]*\"", name):
        name = _unquoted(name)
    head, dot, key = name.partition(".")
    family = FAMILY_NAMES.get(_unquoted(head)) if dot else Family.ATTRIBUTE
    known = [Family.ATTRIBUTE, *grammar.families, *([Family.DATASET] if grammar.datasets else [])]
    if not family or family not in known:
        raise scanner.error(f"nothing here starts with {shown(head)}; {_advice(head, [str(one) for one in known])}")
    key = _unquoted(key if dot else head)
    return family, grammar.aliases.get(key, key) if family is Family.ATTRIBUTE else key


def _text(scanner: Scanner, grammar: Grammar) -> str:
    if string := scanner.take(STRING):
        return string[1:-1]
    if grammar.converts_values and (number := scanner.take(NUMBER)):
        return number
    raise scanner.error_here("this needs text in quotes, such as 'adam' or '0.1'")


def _number(scanner: Scanner, grammar: Grammar, rule: Rule) -> float:
    written = scanner.take(NUMBER) or (scanner.take(STRING)[1:-1] if grammar.converts_values else "")
    if not NUMBER.fullmatch(written):
        raise scanner.error_here("this needs a number without quotes, such as 0.5 or 1e-3")
    if rule.type is int and not re.fullmatch("[-+]?[0-9]{1,18}", written):
        raise scanner.error("this needs a whole number of up to 18 digits")
    return int(written) if rule.type is int else float(written)


def _list(scanner: Scanner) -> tuple[str, ...]:
    values = list[str]()
    if scanner.take(OPENING):
        while len(values) <= MAX_VALUES and (string := scanner.take(STRING)):
            values.append(re.sub(r"""\\(['"\\])""", r"\1", string[1:-1]))  # MLflow reads a list as Python's
            if not scanner.take(COMMA):
                break
    if not values or not (len(values) > MAX_VALUES or scanner.take(CLOSING)):
        raise scanner.error_here("this needs a list of one or more texts in quotes, such as ('a', 'b')")
    return tuple(values)


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] and name[0] in "'\"`" else name


def _advice(name: str, known: Sequence[str]) -> str:
    near = nearest(name[:100], known)
    return f"did you mean {shown(near)}?" if near else f"write one of {', '.join(known)}"
