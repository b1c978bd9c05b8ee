"""Reading the text of `terms`. It is only ever matched against the grammar here, and never evaluated."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import attrs

from modelsel._design.columns.transformed import FUNCTIONS
from modelsel._design.terms.tokens import Token, Tokens
from modelsel._design.terms.written import Product, Variable, Written, plain, quoted, random
from modelsel._interfaces.errors import InputError, suggestion

MOST_BASIS_SIZE = 500

_MOST_CHARACTERS = 100_000
_MOST_FACTORS = 6
_MOST_PRODUCTS, _MOST_BRACKETS = 2000, 10
_OF_ONE_COLUMN = (*FUNCTIONS, "factor", "I")


class _Form(NamedTuple):
    """What a function takes: the least and the most columns, its options, and what to do with more columns."""

    fewest: int
    most: int
    options: tuple[str, ...]
    instead: str = ""


_FUNCTIONS = {
    "s": _Form(1, 1, ("k", "period", "by"), " For a surface, use te()."),
    "te": _Form(2, 3, ("k", "by")),
    "re": _Form(1, 1, ("by",), " For random slopes, write (x | shop)."),
    "ar1": _Form(1, 1, ("by",), " For a series in each group, write ar1(t, by=shop)."),
    "offset": _Form(1, 1, ()),
    "exposure": _Form(1, 1, ()),
    "strata": _Form(1, _MOST_FACTORS, ()),
}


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
    for token, following in reversed(list(pairwise(Tokens(text).all))):
        is_column = token.is_column and following[:2] not in (("sign", "("), ("sign", "="))
        if is_column and (name := spelling(token.name)) != token.name:
            text = text[: token.start] + quoted(name) + text[token.end :]
    return text


class _Parser:
    """From loosest to tightest, the signs are + * / and the colon, as in R."""

    def __init__(self, text: str) -> None:
        self._tokens, self._depth = Tokens(text), 0

    def terms(self) -> list[Written]:
        terms, has_intercept = self._sum()
        if not has_intercept:
            self._tokens.fail("There is always an intercept.", self._tokens.all[0])
        if self._tokens.next.kind != "end":
            self._tokens.unexpected(
                "Expected + before the next term. Put a name with spaces or signs in backticks."
            )
        return terms

    def _sum(self) -> tuple[list[Written], bool]:
        """Give the terms, and whether the intercept is kept. Only products may overlap, as in a * b + a * c."""
        tokens, terms, single, has_intercept = self._tokens, dict[object, Written](), set[object](), True
        while True:
            first = tokens.next
            if tokens.accept("0", "number"):
                has_intercept = False
            elif not tokens.accept("1", "number"):
                found = self._joined("*")
                for term in found:
                    if term.key in terms and (term.function or (len(found) == 1 and term.key in single)):
                        tokens.fail(f"This repeats the term {terms[term.key].text}.", first)
                    terms.setdefault(term.key, term)
                if len(found) == 1:
                    single.add(found[0].key)
            if self._depth and tokens.accept("-"):
                has_intercept = False
                if not tokens.accept("1", "number"):
                    tokens.fail(
                        "Only the intercept of a random effect can be taken away, as in (x - 1 | shop).",
                        tokens.next,
                    )
            if not tokens.accept("+"):
                return list(terms.values()), has_intercept

    def _joined(self, sign: str) -> list[Written]:
        tighter = {"*": lambda: self._joined("/"), "/": lambda: self._joined(":"), ":": self._atom}[sign]
        tokens, terms = self._tokens, tighter()
        while tokens.accept(sign):
            first, others = tokens.next, tighter()
            if (
                sign == ":"
                and len(terms) == len(others) == 1
                and set(others[0].columns) & set(terms[0].columns)
            ):
                tokens.fail("The term has this column already.", first)
            whole = [plain(tuple(dict.fromkeys(each for term in terms for each in term.columns)))]
            self._require_plain(terms, first)
            products = self._products(whole if sign == "/" else terms, others, first)
            terms = _distinct({"*": [*terms, *others], "/": terms, ":": []}[sign] + products)
        return terms

    def _products(self, left: list[Written], right: list[Written], place: Token) -> list[Written]:
        self._require_plain([*left, *right], place)
        if len(left) * len(right) > _MOST_PRODUCTS:
            self._tokens.fail(f"This stands for more than {_MOST_PRODUCTS:,} terms.", place)
        products = [plain(tuple(dict.fromkeys(a.columns + b.columns))) for a in left for b in right]
        if any(len(each.columns) > _MOST_FACTORS for each in products):
            self._tokens.fail(f"A product may have {_MOST_FACTORS} columns at most.", place)
        return products

    def _require_plain(self, terms: list[Written], place: Token) -> None:
        for term in (term for term in terms if term.function):
            advice = "For a curve in each level, write s(x, by=region)."
            self._tokens.fail(f"Only columns can be combined here, and not {term.text}. {advice}", place)

    def _atom(self) -> list[Written]:
        tokens, first = self._tokens, self._tokens.next
        if first.kind == "name" and tokens.is_before("(") and first.text not in _OF_ONE_COLUMN:
            return [self._call()]
        if not tokens.accept("("):
            return [attrs.evolve(plain((self._variable(),)), text=tokens.since(first))]
        return self._brackets(first)

    def _brackets(self, first: Token) -> list[Written]:
        tokens = self._tokens
        self._depth += 1
        if self._depth > _MOST_BRACKETS:
            tokens.fail("The brackets are nested too deeply.", first)
        terms, has_intercept = self._sum()
        self._require_plain(terms, first)
        is_random = tokens.accept("|")
        terms = self._random(terms, has_intercept) if is_random else terms
        if not (terms and (is_random or has_intercept)):
            tokens.fail("The brackets need a term. A random intercept is (1 | shop).", first)
        tokens.expect(")", "Expected a closing bracket.")
        self._depth -= 1
        if not is_random and tokens.accept("^"):
            place, factors = tokens.next, terms
            for _ in range(int(min(self._number(), _MOST_FACTORS + 1)) - 1):
                terms = _distinct(terms + self._products(terms, factors, place))
        return [attrs.evolve(terms[0], text=tokens.since(first))] if is_random and len(terms) == 1 else terms

    def _random(self, terms: list[Written], has_intercept: bool) -> list[Written]:
        tokens, slopes = self._tokens, ((),) * has_intercept + tuple(term.columns for term in terms)
        sets = [(each,) for each in slopes] if tokens.accept("|") else [slopes] * bool(slopes)
        place, groupings = tokens.next, self._joined("/")
        self._require_plain(groupings, place)
        for term in groupings:
            self._check_groups(term.columns, [each for slope in slopes for each in slope], place)
        return [random(own, term.columns) for term in groupings for own in sets]

    def _check_groups(self, groups: Product, others: list[Variable], place: Token) -> None:
        if any(each.is_transformed or each in others for each in groups):
            self._tokens.fail("The groups must be another column, as it is.", place)

    def _call(self) -> Written:
        tokens, function = self._tokens, self._tokens.take()
        if (name := function.text) not in _FUNCTIONS:
            advice = "For a polynomial write x + x^2, and compute other transforms in the table."
            known = [*_FUNCTIONS, *_OF_ONE_COLUMN]
            tokens.fail(f"{name}() is no kind of term. {suggestion(name, known)} {advice}", function)
        tokens.take()
        form, columns, options = _FUNCTIONS[name], [self._variable()], dict[str, Any]()
        while tokens.accept(","):
            place = tokens.next
            if tokens.is_before("="):
                self._option(name, columns, options)
            elif len(columns) == form.most:
                tokens.fail(f"{name}() takes {_one_or_more(form.most)} at most.{form.instead}", place)
            elif (column := self._variable()) in columns:
                tokens.fail("The term has this column already.", place)
            else:
                columns.append(column)
        series = " Write a series as ar1(t, by=shop)." * (name == "ar1")
        tokens.expect(")", f"Expected a comma or a closing bracket.{series}")
        if len(columns) < form.fewest:
            tokens.fail(f"{name}() takes {_one_or_more(form.fewest)} at least. For one, use s().", function)
        text, by = tokens.since(function), options.pop("by", ())
        if name == "strata":
            self._check_groups(tuple(columns), [], function)
            return Written(text=text, function=name, groups=tuple(columns))
        if name == "re":
            self._check_groups(by or tuple(columns), [], function)
            return attrs.evolve(random((tuple(columns) * bool(by),), by or tuple(columns)), text=text)
        options |= {"groups": by} if name == "ar1" else {"by": next(iter(by), None)}
        return Written(text=text, function=name, columns=tuple(columns), **options)

    def _option(self, function: str, columns: list[Variable], options: dict[str, Any]) -> None:
        tokens, key, known = self._tokens, self._tokens.take(), _FUNCTIONS[function].options
        if key.text not in known:
            tokens.fail(f"{function}() has no option {key.text!r}. {suggestion(key.text, known)}", key)
        if key.text in options:
            tokens.fail(f"{key.text} is given twice.", key)
        tokens.take()
        place = tokens.next
        if key.text == "by":
            by = [self._variable()] if place.is_column else []
            while by and function in ("re", "ar1") and tokens.accept(":"):
                by.append(self._variable())
            if not by or len({*by, *columns}) < len(by) + len(columns):
                tokens.fail("by must name another column.", place)
            options["by"] = tuple(by)
        elif key.text == "k":
            size = float(place.text) if place.kind == "number" else self._number()
            if not 3 <= size <= MOST_BASIS_SIZE or size % 1:
                tokens.fail(f"k must be a whole number from 3 to {MOST_BASIS_SIZE}.", place)
            options["k"] = int(self._number())
        else:
            options["period"] = self._number()

    def _number(self) -> float:
        token = self._tokens.next
        if token.kind != "number" or not 0 < float(token.text) < math.inf:
            self._tokens.fail("Expected a number above 0.", token)
        return float(self._tokens.take().text)

    def _variable(self) -> Variable:
        tokens, function = self._tokens, ""
        if tokens.next.kind == "name" and tokens.next.text in _OF_ONE_COLUMN and tokens.is_before("("):
            function = tokens.take().text
            tokens.take()
        if not tokens.next.is_column:
            tokens.unexpected("Expected a column. Put a name that does not begin with a letter in backticks.")
        variable = Variable(tokens.take().name, "" if function == "I" else function)
        if not variable.function and tokens.accept("^"):
            variable = Variable(variable.source, "^", self._number())
        if function and not tokens.accept(")"):
            tokens.fail(f"{function}() takes only a column. Compute anything more in the table.", tokens.next)
        if tokens.next[:2] == ("sign", "^"):
            tokens.fail("Only a column can have a power. Compute anything more in the table.", tokens.next)
        return variable


def _distinct(terms: list[Written]) -> list[Written]:
    first: dict[object, Written] = {}
    return [term for term in terms if first.setdefault(term.key, term) is term]


def _one_or_more(count: int) -> str:
    return "1 column" if count == 1 else f"{count} columns"
