"""Numbers with decimal commas, thousands marks, currency signs, units and accountants' minus signs."""

import math
import re
from collections import Counter
from contextlib import suppress
from functools import cache

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelsel._interfaces.arrays import Floats

# Among numbers and dates these mean "missing". Among text they are categories like any other.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?", "."}
    | {"#na", "#null!", "(null)", "<null>", "0000-00-00", "0000-00-00 00:00:00"}
)
DASHES = ("-", "--", "---", "\u2013", "\u2014")  # missing too, where they cannot stand for zero

CURRENCY = re.compile(
    r"[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|kr\.?|zł|Kč"
    r"|(?:AED|ARS|BDT|BGN|BHD|CLP|CRC|DOP|DZD|EGP|ETB|GHS|GTQ|HKD|HRK|HUF|IDR|ILS|IQD|ISK|JMD|JOD|KES|KRW|KWD|KZT"
    r"|LKR|MXN|MYR|NGN|NPR|OMR|PKR|PYG|QAR|RMB|RSD|RUB|SAR|SGD|THB|TND|TWD|TZS|UAH|UGX|UYU|UZS|VND|XAF|XOF|ZAR|ZMW"
    r"|Rs|Rp|[Ss]Fr|K[Ss]h|Kr|Tk)(?!\d+$)\.?|Fr\.|S/\.?"
)
# These currencies also begin labels, such as R 12, TOP 10 and PHP 8.1.
_CURRENCY_OR_WORD = r"(?:R|RM|Fr|ALL|AMD|BAM|BOB|COP|CUP|GEL|MAD|PEN|PHP|RON|SOS|TOP|TRY)(?=\s)"
_MINUS = r"[-\u2212\u2013]"
_NO_CENTS = r"[-\u2212\u2013\u2014]{1,2}"  # as in the whole price 642,-
_GAPS = r"\s'\u2019"
_UNIT = r"(?:[%‰°]|[^\W\d_])(?:[^\W\d_]|[°/.]){0,11}(?:(?<=m)[23])?"
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}  # as East Asian keyboards type
_DECISIVE_ENOUGH = 5


class StoredNumber(str):
    """The text of a number that the file stores as a number, to which no decimal comma applies."""


@attrs.frozen(eq=False)
class Numbers:
    """A column's `values`, with NaN for the empty cells and for the `unread` ones, which hold other text.

    Attributes:
        unit: The currency or unit that the cells name, which is not part of the values.
        example: A cell that is not written in the plainest way, with its value.
    """

    values: pd.Series
    unread: pd.Series
    unit: str = ""
    example: tuple[str, float] | None = None


@attrs.frozen
class Marks:
    """The decimal mark that a column shows. If it shows none, `two_way` is a cell such as 1,234."""

    decimal: str | None = None
    two_way: str | None = None


@cache
def _pattern(decimal: str, thousands: str | None = None) -> re.Pattern[str]:
    point = re.escape(decimal)
    between = f"[{_GAPS}{re.escape((thousands or '.,').replace(decimal, ''))}]"
    # Indian amounts have groups of two before the last.
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>{between})(?:(?:\d{{3}}(?P=mark))*|(?:\d\d(?P=mark))*)\d{{3}}"
    return re.compile(
        rf"(?P<open>\()?(?P<sign>\+|{_MINUS})?\s?(?:(?P<prefix>{CURRENCY.pattern}|{_CURRENCY_OR_WORD})\s*)?"
        rf"(?P<inner>\(|{_MINUS})?(?={point}?\d)(?P<whole>{grouped}|\d*)"
        rf"(?:[{point}:]{_NO_CENTS}|{point}(?P<fraction>\d*))?(?P<power>[eE](?:\+|{_MINUS})?\d+)?"
        rf"(?P<after>\)|{_MINUS})?\s?(?P<suffix>{CURRENCY.pattern}|{_UNIT})?(?P<close>\))?"
    )


def _parse(text: str, pattern: re.Pattern[str]) -> tuple[float, str] | None:
    """Return a number's value and unit, or None if the text is no number."""
    if isinstance(text, StoredNumber):
        return float(text), ""
    if not (match := pattern.fullmatch(text if text.isascii() else text.translate(_FULL_WIDTH))):
        return None
    opening, sign, prefix, inner, whole, mark, fraction, power, after, suffix, closing = match.groups("")
    signs = f"{opening}{sign}{inner}{after}{closing}"
    if signs not in ("", "+", "-", "\u2212", "\u2013", "()"):
        return None
    exponent = re.sub(_MINUS, "-", power) if power else ""
    value = float(f"{whole.replace(mark, '')}.{fraction}{exponent}")
    return (value if signs in ("", "+") else -value), f"{prefix} {suffix}".strip()


def unit_of(text: str) -> str | None:
    """Return the unit beside a number, which may be empty, or None if the text is no number."""
    parsed = _parse(text, _pattern(".")) or _parse(text, _pattern(","))
    return None if parsed is None else parsed[1]


def value_of(cell: str | float, decimal: str) -> float:
    """Return one cell's number without regard to its unit, or NaN."""
    if not isinstance(cell, str):
        return cell
    parsed = _parse(cell, _pattern(decimal))
    return math.nan if parsed is None else parsed[0]


def is_number(text: str) -> bool:
    return unit_of(text) is not None


def are_labels(cells: pd.Series, unit: str) -> bool:
    """Whether the unit is rather the start of labels. Amounts are many, and have decimals or thousands."""
    if not re.match(_CURRENCY_OR_WORD, f"{unit} "):
        return False
    texts = [text for text in cells.unique() if text.startswith(unit)]
    n_marked = sum(bool(re.search(rf"\d[.,{_GAPS}]", text)) for text in texts)
    return bool(texts) and (len(texts) <= min(15, len(cells) / 2) or 2 * n_marked < len(texts))


def find_marks(cells: pd.Series) -> Marks:
    """Find what a column says of its decimal mark."""
    if cells.dtype != object:
        return Marks()
    votes: Counter[str] = Counter()
    two_way: list[str] = []
    seen: set[str] = set()
    point, comma = _pattern("."), _pattern(",")
    for text in cells.to_numpy():
        if ("." in text or "," in text) and text not in seen and not isinstance(text, StoredNumber):
            seen.add(text)
            with_point, with_comma = _parse(text, point), _parse(text, comma)
            if with_point and with_comma:
                two_way += [text] if with_point != with_comma else []
            elif with_point or with_comma:
                votes["." if with_point else ","] += 1
                if votes.total() == _DECISIVE_ENOUGH:
                    break
    if not votes:
        return Marks(two_way=two_way[0] if two_way else None)
    [(decimal, count)] = votes.most_common(1)
    # One slip such as 1,5 must not turn a column like 1.234 into thousands.
    if decimal == "," and count == 1 and len(two_way) > 20 and not any("," in text for text in two_way):
        return Marks(two_way=two_way[0])
    return Marks(decimal)


def read_numbers(cells: pd.Series, decimal: str, thousands: str | None = None) -> Numbers:
    """Read a column, and percentages as fractions. Cells that name another unit than most do are unread."""
    if cells.dtype.kind == "f":
        infinite = np.isinf(cells)
        return Numbers(cells.astype(np.float64).mask(infinite), cells[infinite].astype(str))
    codes, texts = pd.factorize(cells.to_numpy())
    plain = _plain(texts, decimal)
    values, unit = _dressed(texts, _pattern(decimal, thousands)) if plain is None else (plain, "")
    pairs = () if plain is not None and decimal == "." else zip(texts, values, strict=True)
    example = next((pair for pair in pairs if math.isfinite(pair[1]) and not _is_plain(*pair)), None)
    is_unread = ~np.isfinite(values)
    values[is_unread] = np.nan
    is_unread[is_unread] = [text.casefold() not in MISSING for text in texts[is_unread]]
    unread = cells[is_unread[codes]] if is_unread.any() else cells.iloc[:0]
    return Numbers(pd.Series(values[codes], index=cells.index, name=cells.name), unread, unit, example)


def _plain(texts: NDArray[np.object_], decimal: str) -> Floats | None:
    """Convert a column at once if it holds nothing but digits and a decimal mark, as most do."""
    joined = "|".join(texts)
    if not re.search(rf"[^-+0-9eE|{re.escape(decimal)}]", joined) and joined.count("|") == len(texts) - 1:
        pointed = texts if decimal == "." else np.array(joined.replace(decimal, ".").split("|"), dtype=object)
        with suppress(ValueError):
            return np.where(pointed == "", np.nan, pointed).astype(np.float64)
    return None


def _dressed(texts: NDArray[np.object_], pattern: re.Pattern[str]) -> tuple[Floats, str]:
    parsed = [_parse(text, pattern) or (np.nan, None) for text in texts]
    values = np.array([value for value, _ in parsed], dtype=np.float64)
    units = np.array([unit for _, unit in parsed], dtype=object)
    counts = Counter(unit for value, unit in parsed if unit is not None and (unit or value))
    currencies = [unit for unit, _ in counts.most_common() if CURRENCY.fullmatch(unit)]
    unit = currencies[0] if currencies else max(counts, key=counts.__getitem__, default="")
    # A bare number may stand among amounts of money. Among "5k" or "5%" only a zero is clear.
    is_clear = (units == unit) | ((units == "") & ((values == 0) | bool(currencies)))
    values = np.where(is_clear, values / (100 if unit == "%" else 1), np.nan)
    return values, unit


def _is_plain(text: str, value: float) -> bool:
    try:
        return float(text) == value
    except ValueError:
        return False
