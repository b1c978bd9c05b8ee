"""Deciding whether a column holds numbers or categories, and refusing one that would be misread as either."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from modelsel._interfaces.errors import InputError
from modelsel._tables.reading import Dialect, is_empty, trimmed

# Among numbers these mean "missing". Among text they are categories like any other.
MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", "?", "."})
_READ_AS_EMPTY = (
    "NA",
    "N/A",
    "NaN",
    "nan",
    "None",
    "NULL",
    "null",
)  # by pandas, for a model fitted in Python

_FEWEST_ROWS_FOR_AN_IDENTIFIER = 10
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:[a-z]+,? )?(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.]) ?\d\d?\2 ?\d\d(?:\d\d)?|(?:19|20)\d\d-[01]\d$"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- ]{_MONTH}[-, ]+\d\d(?:\d\d)?|{_MONTH}[- ]\d\d?(?:st|nd|rd|th)?,? \d{{4}})"
    r"(?:[ T,].*)?|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?",
    re.IGNORECASE,
)
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF)"
_DIGITS = r"(?:\d[\d.,'\u2019\s]*|[.,]\d+)(?:[eE][-+]?\d+)?"
_DRESSED = re.compile(
    rf"[-+\u2212\u2013('=\"]*(?:{_CURRENCY}\s?)?[-\u2212]?{_DIGITS}[-)\"]?\s?(?P<unit>[^\d]{{0,12}}[23]?)"
)


def as_input(cells: pd.Series, dialect: Dialect) -> pd.Series:
    """Floats or categories, whichever the column holds."""
    values, unread = _parse(cells, dialect)
    if not len(unread):
        return values
    doubt = _doubt(cells, unread, int(values.notna().sum()), dialect)
    if doubt:
        name = repr(cells.name)
        raise InputError(f"{doubt} To leave it out, pass --ignore {name}; for categories, --category {name}.")
    return as_category(cells)


def as_target(cells: pd.Series, dialect: Dialect) -> pd.Series:
    """Floats or class labels, whichever the column holds."""
    values, unread = _parse(cells, dialect)
    if len(unread) and (doubt := _doubt(cells, unread, int(values.notna().sum()), dialect)):
        raise InputError(f"{doubt} If the target holds classes, pass --loss softmax.")
    return as_category(cells) if len(unread) else values


def as_numbers(cells: pd.Series, dialect: Dialect) -> pd.Series:
    values, unread = _parse(cells, dialect)
    if len(unread):
        raise InputError(_not_a_number(unread, dialect))
    return values


def as_category(cells: pd.Series) -> pd.Series:
    return cells.mask(is_empty(cells)).astype("category")


def as_levels(cells: pd.Series, levels: Sequence[str | None], dialect: Dialect) -> pd.Series:
    """Categories in a model's spelling. Its table may have had 1.0 for 1, True for TRUE or NaN for NA."""

    def keys(texts: pd.Series) -> list[object]:
        plain = texts.map(trimmed).replace(
            {"TRUE": "True", "true": "True", "FALSE": "False", "false": "False"}
        )
        numbers = _parse(plain.astype(object), dialect)[0]
        return [text if np.isnan(number) else number for text, number in zip(plain, numbers, strict=True)]

    column = as_category(cells)
    known = pd.Series([level for level in levels if level is not None], dtype=object)
    spelling: dict[object, str | None] = dict.fromkeys(_READ_AS_EMPTY if None in levels else ())
    spelling.update(zip(keys(known), known, strict=True))
    texts, exact = pd.Series(column.cat.categories.map(str), dtype=object), set(known)
    names = [
        text if text in exact else spelling.get(key, text)
        for text, key in zip(texts, keys(texts), strict=True)
    ]
    return pd.Series(np.array([*names, None], dtype=object)[column.cat.codes], index=cells.index)


def _parse(cells: pd.Series, dialect: Dialect) -> tuple[pd.Series, pd.Series]:
    """The numbers, with NaN elsewhere, and the cells that are neither a number nor missing."""
    if cells.dtype != object:
        infinite = np.isinf(cells)
        return cells.mask(infinite), cells[infinite].astype(str)
    codes, distinct = pd.factorize(cells)
    point, group = re.escape(dialect.decimal), re.escape(dialect.thousands or "")
    group = r"\s" if group == r"\ " else group
    whole = rf"(?:\d{{1,3}}(?:{group}\d\d\d?)*{group}\d{{3}}|\d+)" if group else r"\d+"
    is_number = re.compile(rf"[-+]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?").fullmatch
    plain = str.maketrans({**dict.fromkeys(f"{dialect.thousands or ''} \xa0\u202f"), dialect.decimal: "."})
    parsed = np.array([float(text.translate(plain)) if is_number(text) else np.nan for text in distinct])
    unread = np.isinf(parsed)
    unread[np.isnan(parsed)] = [text.casefold() not in MISSING for text in distinct[np.isnan(parsed)]]
    return pd.Series(parsed[codes], index=cells.index, name=cells.name), cells[unread[codes]]


def _doubt(cells: pd.Series, unread: pd.Series, n_numbers: int, dialect: Dialect) -> str | None:
    """Why a column with text in it is not to be taken for categories."""
    sample = unread.iloc[:: 1 + len(unread) // 1000]
    if np.mean([bool(_DATE.fullmatch(text)) for text in sample]) > 0.5 and len(unread) > n_numbers:
        return (
            f"Column {cells.name!r} holds dates or times, such as {sample.iloc[0]!r}. "
            "Turn them into numbers first, such as a year, a month or days since a start."
        )
    # "12 kg" and "15 kg" are numbers, but "1st" and "2nd" are categories.
    units = pd.Series([match["unit"].strip() for text in sample if (match := _DRESSED.fullmatch(text))])
    n_dressed = units.value_counts().max() * len(unread) / len(sample) if len(units) else 0
    n_dressed *= bool(n_numbers) or n_dressed > 0.9 * len(unread)
    distinct_numbers = cells.nunique() - unread.nunique()
    many_numbers = distinct_numbers > min(20, max(5, unread.nunique())) or (
        sample.nunique() > 15 and len(units) > 0.9 * len(sample)
    )
    if n_numbers + n_dressed >= (n_numbers + len(unread)) / 2 or many_numbers:
        return _not_a_number(unread, dialect)
    if len(unread) >= _FEWEST_ROWS_FOR_AN_IDENTIFIER and unread.nunique() > 0.9 * len(unread):
        return (
            f"Column {cells.name!r} has a different text in nearly every row, such as {sample.iloc[0]!r}. "
            "It looks like an identifier, from which nothing can be learnt."
        )
    return None


def _not_a_number(unread: pd.Series, dialect: Dialect) -> str:
    text, row = unread.iloc[0], unread.index[0]
    others = f" (and {len(unread) - 1:,} more rows hold text)" if len(unread) > 1 else ""
    return f"Column {unread.name!r} holds numbers, but row {row} has {text[:40]!r}{others}. {_remedy(unread, dialect)}"


def _remedy(unread: pd.Series, dialect: Dialect) -> str:
    def all_match(pattern: str) -> bool:
        return all(re.fullmatch(rf"[-+]?{pattern}(?:[eE][-+]?\d+)?", text) for text in unread.head(1000))

    other = "," if dialect.decimal == "." else "."
    remedies = (
        [f"--decimal '{other}' if {other!r} is the decimal mark"] if all_match(rf"\d*[{other}]\d+") else []
    )
    for mark, pattern in ((other, f"[{other}]"), (" ", r"\s"), ("'", "'")):
        if all_match(rf"\d{{1,3}}(?:{pattern}\d{{3}})+(?:[{dialect.decimal}]\d+)?"):
            remedies.append(f"--thousands {mark!r} if that is the thousands separator")
    if not remedies and other == "," and all_match(r"\d{1,3}(?:\.\d{3})*(?:,\d+)?"):
        remedies.append("--decimal ',' --thousands '.' for a decimal comma with thousands separators")
    if remedies:
        return f"Pass {', or '.join(remedies)}."
    if len(unread) == 1:
        return "Correct or empty that cell. If the row holds units, a note or totals, delete the row."
    return "Keep only the number in each cell, without units or symbols, and empty the cells that have none."
