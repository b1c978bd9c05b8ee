"""Reading the text of `terms`. It is only ever matched against the grammar here, and never evaluated."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, NoReturn

import attrs

from modelsel._interfaces.errors import InputError, suggestion

MOST_BASIS_SIZE = 500

_MOST_CHARACTERS = 100_000
_MOST_FACTORS = 6
_SHOWN_AROUND = 40  # characters on each side of a mistake
_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"`(?P<quoted>(?:[^`]|``)+)`|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))|(?P<name>{_NAME})|(?P<sign>\S)"
)
_HINTS = {
    "~": "Give only the right side of a formula, since the target is passed by itself.",
    "*": "Write a * b as a + b + a:b.",
    "|": "Write (1 | shop) as re(shop), and (0 + x | shop) as re(x, by=shop).",
    "-": "Terms cannot be taken away, and there is always an intercept.",
    "(": "Terms cannot be nested. Write offset(log(x)) as exposure(x), and transform other columns in the table.",
    "`": "This backtick is not closed.",
}


class _Form(NamedTuple):
    """What a function takes: the least and the most columns, and its options."""

    fewest: int
    most: int
    options: tuple[str, ...]


_FUNCTIONS = {
    "s": _Form(1, 1, ("k", "period", "by")),
    "te": _Form(2, 3, ("k", "by")),
    "re": _Form(1, 1, ("by",)),
    "offset": _Form(1, 1, ()),
    "exposure": _Form(1, 1, ()),
}


@attrs.frozen(kw_only=True)
class Written:
    """One term as the user wrote it. A plain term or a product has no `function`."""

    text: str = attrs.field(eq=False)
    function: str = ""
    columns: tuple[str, ...]
    by: str | None = None
    k: int | None = None
    period: float | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns if self.by is None else (*self.columns, self.by)

    def fits(self, other: "Written") -> bool:
        """Whether this is `other`, but for the options that `other` leaves out."""
        return self == attrs.evolve(
            other, by=other.by or self.by, k=other.k or self.k, period=other.period or self.period
        )


def parse(text: object) -> list[Written]:
    if not isinstance(text, str):
        raise InputError(f"terms must be text, such as 'sex + s(age)' or 'auto', not {text!r}.")
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"terms has {len(text):,} characters, and the limit is {_MOST_CHARACTERS:,}.")
    return _Parser(text).terms()


def parse_unless_auto(text: object) -> list[Written] | None:
    return None if isinstance(text, str) and text.strip() == "auto" else parse(text)


def respelt(text: str, spelling: Callable[[str], str]) -> str:
    """Rewrite terms with each column's name as `spelling` gives it."""
    if parse_unless_auto(text) is None:
        return text
    tokens = list(_tokens(text))
    for token, following in reversed(list(pairwise(tokens))):
        is_column = token.kind in ("name", "quoted") and following[:2] not in (("sign", "("), ("sign", "="))
        if is_column and (name := spelling(_as_name(token))) != _as_name(token):
            text = text[: token.start] + quoted(name) + text[token.end :]
    return text


def quoted(name: str) -> str:
    """Write a column's name as a term must have it."""
    return name if re.fullmatch(_NAME, name) else "`" + name.replace("`", "``") + "`"


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._tokens, self._position = text, list(_tokens(text)), 0

    def terms(self) -> list[Written]:
        terms: dict[tuple[object, ...], Written] = {}
        while True:
            first = self._next
            if (first.kind, first.text) == ("number", "1"):  # the intercept, which is there anyway
                self._take()
            else:
                term = self._term()
                earlier = terms.setdefault(
                    (term.function, frozenset(term.columns), term.by, term.period), term
                )
                if earlier is not term:
                    self._fail(f"This repeats the term {earlier.text}.", first)
            if self._next.kind == "end":
                return list(terms.values())
            if not self._accept("+"):
                self._unexpected(
                    "Expected + before the next term. Put a name with spaces or signs in backticks."
                )

    def _term(self) -> Written:
        first, columns = self._next, [self._column([])]
        if first.kind == "name" and self._accept("("):
            return self._call(first)
        while self._accept(":"):
            if len(columns) == _MOST_FACTORS:
                self._fail(f"A product may have {_MOST_FACTORS} columns at most.", self._next)
            columns.append(self._column(columns))
        return Written(text=self._since(first), columns=tuple(columns))

    def _call(self, function: _Token) -> Written:
        name = function.text
        if name not in _FUNCTIONS:
            advice = "To transform a column, or to make it a category, change the table."
            self._fail(f"{name}() is no kind of term. {suggestion(name, _FUNCTIONS)} {advice}", function)
        form, columns = _FUNCTIONS[name], [self._column([])]
        options: dict[str, _Token] = {}
        while self._accept(","):
            if self._next.kind != "end" and self._tokens[self._position + 1][:2] == ("sign", "="):
                self._option(name, options)
            elif len(columns) == form.most:
                self._fail(f"{name}() takes {_one_or_more(form.most)} at most.{_instead(name)}", self._next)
            else:
                columns.append(self._column(columns))
        if not self._accept(")"):
            self._unexpected("Expected a comma or a closing bracket.")
        if len(columns) < form.fewest:
            self._fail(f"{name}() takes {_one_or_more(form.fewest)} at least. For one, use s().", function)
        by = options.get("by")
        if by and (by.kind not in ("name", "quoted") or _as_name(by) in columns):
            self._fail("by must name another column.", by)
        return Written(
            text=self._since(function),
            function=name,
            columns=tuple(columns),
            by=_as_name(by) if by else None,
            k=self._size(options["k"]) if "k" in options else None,
            period=self._period(options["period"]) if "period" in options else None,
        )

    def _option(self, function: str, options: dict[str, _Token]) -> None:
        key, known = self._take(), _FUNCTIONS[function].options
        if key.text not in known:
            self._fail(f"{function}() has no option {key.text!r}. {suggestion(key.text, known)}", key)
        if key.text in options:
            self._fail(f"{key.text} is given twice.", key)
        self._take()
        if self._next.kind in ("sign", "end"):
            self._fail(f"Expected {'a column' if key.text == 'by' else 'a number above 0'}.", self._next)
        options[key.text] = self._take()

    def _size(self, token: _Token) -> int:
        if token.kind != "number" or not 3 <= float(token.text) <= MOST_BASIS_SIZE or float(token.text) % 1:
            self._fail(f"k must be a whole number from 3 to {MOST_BASIS_SIZE}.", token)
        return int(float(token.text))

    def _period(self, token: _Token) -> float:
        if token.kind != "number" or not 0 < float(token.text) < math.inf:
            self._fail("period must be a number above 0.", token)
        return float(token.text)

    def _column(self, earlier: list[str]) -> str:
        if self._next.kind not in ("name", "quoted"):
            self._unexpected("Expected a column. Put a name that does not begin with a letter in backticks.")
        if _as_name(self._next) in earlier:
            self._fail("The term has this column already.", self._next)
        return _as_name(self._take())

    @property
    def _next(self) -> _Token:
        return self._tokens[self._position]

    def _take(self) -> _Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _accept(self, sign: str) -> bool:
        return self._next[:2] == ("sign", sign) and bool(self._take())

    def _since(self, first: _Token) -> str:
        return self._text[first.start : self._tokens[self._position - 1].end]

    def _unexpected(self, expectation: str) -> NoReturn:
        token = self._next
        sign = "|" if token.text == "(" and "|" in self._text[token.start :] else token.text
        self._fail(_HINTS.get(sign, expectation) if token.kind == "sign" else expectation, token)

    def _fail(self, reason: str, token: _Token) -> NoReturn:
        start = max(token.start - _SHOWN_AROUND, 0)
        shown = re.sub(r"\s", " ", self._text[start : token.start + _SHOWN_AROUND])
        raise InputError(
            f"terms cannot be read at character {token.start + 1}. {reason}\n"
            f"  {shown}\n  {' ' * (token.start - start)}^"
        )


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        yield _Token(str(match.lastgroup), match[str(match.lastgroup)], *match.span())
    yield _Token("end", "", len(text), len(text))


def _as_name(token: _Token) -> str:
    return token.text.replace("``", "`")


def _one_or_more(count: int) -> str:
    return "1 column" if count == 1 else f"{count} columns"


def _instead(function: str) -> str:
    return {"s": " For a surface, use te().", "re": " For random slopes, use re(x, by=shop)."}.get(
        function, ""
    )
