"""Deciding whether a column holds numbers, dates or text, and refusing one that would be misread."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from modelsel._files.conventions import Conventions, Reading
from modelsel._files.formats.table import NESTED, UNCOMPUTED, Table, is_empty
from modelsel._files.spelling import dates
from modelsel._files.spelling.codes import are_measured, proof_of_codes
from modelsel._files.spelling.days import may_start_with_year
from modelsel._files.spelling.numbers import (
    DASHES,
    MISSING,
    Marks,
    Numbers,
    are_labels,
    find_marks,
    read_numbers,
    unit_of,
)
from modelsel._files.spelling.samples import mostly, sample
from modelsel._files.spelling.short_dates import are_short_dates
from modelsel._interfaces.errors import InputError, listed
from modelsel._interfaces.quoting import Quoting, discreet

_MOST_FAULTS_TOLD = 5
_FEWEST_BESIDE_A_WORD = 10  # fewer distinct dates serve as categories
_FIRST_SERIAL, _LAST_SERIAL = 36_526, 49_309  # a spreadsheet's numbers for the days of 2000 to 2034
_CODE = re.compile(r"\S*[^\W\d_].*\d.*")  # a digit after a letter, as in C85 or 3fa9


class CellReader:
    """Reads a table's columns one by one. It collects what is wrong with them, so that one message tells all.

    The other columns among the `witnesses` may settle one that reads two ways.
    """

    def __init__(self, table: Table, witnesses: Sequence[str], remembered: Reading | None = None) -> None:
        self.units: dict[str, str] = {}
        self.known_years: dict[str, tuple[int, int]] = {}  # a column's first and last year in other rows
        self._dialect, self._sep, self._texts = table.dialect, table.sep, table.texts
        self._conventions = Conventions(table, witnesses, remembered or Reading())
        self._faults: list[str] = []
        self._doubts: list[str] = []
        self._examples: defaultdict[str, list[str]] = defaultdict(list)

    def input(self, cells: pd.Series, is_ordered: bool = False, in_utc: bool = False) -> pd.Series:
        """Read an input as floats, dates, times of day, durations or text, whichever the column holds.

        One that `is_ordered` is to be sorted or to get a curve, and so holds no codes.
        """
        name = repr(cells.name)
        escape = f"To leave it out, pass --ignore {name}; for categories, --category {name}."
        if cells.dtype.kind in "mM":
            return self.durations(cells) if cells.dtype.kind == "m" else cells
        marks, numbers = self._try_numbers(cells)
        filled = cells[~cells.isin(DASHES)] if len(numbers.unread) else cells
        if are_dates := cells.dtype == object and are_short_dates(filled):
            return self.dates(cells, escape, in_utc)
        if are_dates is None:
            self._doubts.append(
                Quoting(
                    f"Warning: Cells such as {sample(filled)[0]!r} in {name} may be dates, but are not read as dates. "
                    f"If they are, pass --column {f'{cells.name}=date'!r}.",
                    f"Warning: The cells in {name} may be dates, but are not read as dates.",
                )
            )
        if cells.dtype == object and (len(numbers.unread) or numbers.unit or _may_be_compact_dates(numbers)):
            if _holds(filled, dates.is_date):
                return self.dates(cells, escape, in_utc)
            if _holds(filled, dates.is_time_of_day) and not any(map(_is_only_duration, cells.unique())):
                return self.times_of_day(cells, escape)
            if _holds(filled, dates.is_duration):
                return self.durations(cells, escape)
        if _is_text(cells, numbers):
            return as_text(cells)
        if not is_ordered and (code := self._code_among(cells)):
            if not are_measured(cells.unique(), numbers.values.count()):
                self._assume(cells.name, code, "codes", "number")
                return as_category(cells)
            self._assume(cells.name, code, "amounts", "category")
        values = self._accept(cells, marks, numbers, escape)
        if not numbers.example and _FIRST_SERIAL <= values.min() < values.max() <= _LAST_SERIAL:
            self._doubts.append(
                f"Read {name} as numbers. If they are a spreadsheet's dates, format them as such and save it again."
            )
        return values

    def target(self, cells: pd.Series) -> pd.Series:
        """Read a target as floats, or else as the text of classes."""
        escape = "If the target holds classes, pass --loss softmax."
        if cells.dtype.kind not in "mM":
            marks, numbers = self._try_numbers(cells)
            if not _is_text(cells, numbers):
                are_classes = self._code_among(cells) and 2 * cells.nunique() <= len(cells)
                return as_text(cells) if are_classes else self._accept(cells, marks, numbers, escape)
            if mostly(cells, _may_be_a_level) or not any(
                mostly(cells, test) for test in (dates.is_date, dates.is_duration)
            ):
                return as_text(cells)
        raise InputError(f"The target {cells.name!r} holds dates or times. Turn them into numbers. {escape}")

    def numbers(self, cells: pd.Series) -> pd.Series:
        cells = as_written(cells) if cells.dtype.kind in "mM" else cells
        return self._accept(cells, *self._try_numbers(cells))

    def dates(self, cells: pd.Series, escape: str = "", in_utc: bool = False) -> pd.Series:
        if cells.dtype.kind == "M":
            return cells
        column = dates.Dates.of(cells := as_written(cells))
        is_year_usually_last = self._conventions.remembered.day_first is not None
        if self._dialect.day_first is None and may_start_with_year(column.days, is_year_usually_last):
            self._faults.append(
                f"The dates in column {cells.name!r}, such as {sample(cells)[0]!r}, may start or end with the "
                "year. If they end with it, pass --day-first or --month-first. Otherwise write the years with "
                "four digits."
            )
            return column.read(day_first=True)[0]
        moments, unread = column.read(
            day_first := self._conventions.day_first(column), in_utc, self.known_years.get(cells.name)
        )
        if len(unread):
            is_other_order = unread.index[0] not in column.read(not day_first)[1].index
            self._refuse(unread, "dates", f"{self._date_remedy(is_other_order)} {escape}")
        if column.has_offsets and moments.dt.tz is None:
            self._doubts.append(
                f"The times in {cells.name!r} have several offsets, and count as they are written."
            )
        if (row := _telling_row(moments)) is not None and not re.match(r"\d{4}-\d\d-\d\d", cells[row]):
            self._show("dates", cells[row], str(moments[row]).removesuffix(" 00:00:00"), cells.name)
        return moments

    def times_of_day(self, cells: pd.Series, escape: str = "") -> pd.Series:
        times, unread = dates.read_times_of_day(as_written(cells))
        self._refuse(unread, "times of day", f"Correct or empty that cell. {escape}")
        return times

    def durations(self, cells: pd.Series, escape: str = "") -> pd.Series:
        if cells.dtype.kind == "m":
            return cells
        lengths, unread = dates.read_durations(cells := as_written(cells))
        self._refuse(unread, "durations", f"Correct or empty that cell. {escape}")
        if (row := lengths.first_valid_index()) is not None:
            self._show("durations", cells[row], str(lengths[row]), cells.name)
        return lengths

    def check(self) -> None:
        """Raise all that is wrong with the columns read so far."""
        faults = list(dict.fromkeys(self._faults))
        if (more := len(faults) - _MOST_FAULTS_TOLD) > 0:
            faults[_MOST_FAULTS_TOLD:] = [f"Other columns have such cells too ({more:,})."]
        if faults := [*self._conventions.doubts(), *faults]:
            raise InputError(" ".join(faults))

    def notes(self) -> list[str]:
        notes = (
            Quoting(
                f"Read {kind} such as {listed([*dict.fromkeys(each)])}.",
                f"Read {kind} in {listed([*dict.fromkeys(map(discreet, each))])}.",
            )
            for kind, each in self._examples.items()
        )
        return [*notes, *self._doubts]

    def settled(self) -> Reading:
        return self._conventions.settled(self.units)

    def _code_among(self, cells: pd.Series) -> str | None:
        """Return a cell that shows that the column's numbers are codes, by its spelling or by its type in the file."""
        if cells.dtype != object:
            return None
        if cells.name in self._texts:
            return next(iter(sample(cells)), None)
        return proof_of_codes(dict.fromkeys(cells.to_numpy()), len(cells))

    def _assume(self, name: str, text: str, reading: str, other_kind: str) -> None:
        self._doubts.append(
            Quoting(
                f"Read cells such as {text!r} in {name!r} as {reading}. If they are not, pass --column "
                f"{f'{name}={other_kind}'!r}.",
                f"Read the cells in {name!r} as {reading}.",
            )
        )

    def _try_numbers(self, cells: pd.Series) -> tuple[Marks, Numbers]:
        require_values(cells)
        marks = Marks() if self._dialect.decimal_mark else find_marks(cells)
        decimal = self._dialect.decimal_mark or marks.decimal or "."
        return marks, read_numbers(cells, decimal, self._dialect.thousands)

    def _accept(self, cells: pd.Series, marks: Marks, numbers: Numbers, escape: str = "") -> pd.Series:
        """Take a column for numbers. Only then does it have a say in the file's conventions."""
        if self._conventions.decimal(cells.name, marks) == "," and marks.two_way:
            numbers = read_numbers(cells, ",", self._dialect.thousands)
        if len(numbers.unread):
            self._refuse(numbers.unread, "numbers", f"{_remedy(numbers)} {escape}")
        if numbers.unit:
            self.units[cells.name] = numbers.unit
        if numbers.example:
            self._show("numbers", numbers.example[0], f"{numbers.example[1]:.15g}", cells.name)
        elif marks.two_way and self._sep != ",":  # where a point may well separate thousands
            self._show("numbers", marks.two_way, "decimals", cells.name)
        return numbers.values

    def _date_remedy(self, is_other_order: bool) -> str:
        if not is_other_order:
            return "Write a day that exists, such as 2024-12-31, and give all or none of the times a zone."
        if self._dialect.day_first is None:
            return "Write all its dates with day and month in the same order."
        given, other = ("day", "month") if self._dialect.day_first else ("month", "day")
        return f"That is no date with --{given}-first. Pass --{other}-first instead, or correct the cell."

    def _refuse(self, unread: pd.Series, kind: str, remedy: str) -> None:
        if len(unread):
            others = f" (the first of {len(unread):,} such rows)" if len(unread) > 1 else ""
            self._faults.append(
                f"Column {unread.name!r} holds {kind}, but row {unread.index[0]} has "
                f"{unread.iloc[0][:40]!r}{others}. {remedy}".strip()
            )

    def _show(self, kind: str, text: str, value: str, name: str) -> None:
        self._examples[kind].append(Quoting(f"{text!r} as {value} in {name!r}", repr(name)))


def as_text(cells: pd.Series) -> pd.Series:
    """Return the cells as objects, with None for an empty one."""
    if cells.dtype.kind == "f" and cells.dtype != np.float64:  # widened directly, 0.1 would gain digits
        cells = pd.Series(cells.to_numpy().astype(str).astype(np.float64), cells.index, name=cells.name)
    values = cells if cells.dtype == np.float64 else as_written(cells)
    return values.astype(object).where(~is_empty(values), None)


def as_category(cells: pd.Series) -> pd.Series:
    return as_text(cells).astype("category")


def as_written(cells: pd.Series) -> pd.Series:
    """Return the cells as a text file would hold them."""
    require_values(cells)
    return cells if cells.dtype == object else cells.map(str).astype(object).where(cells.notna(), "")


def require_values(cells: pd.Series) -> None:
    if cells.dtype == object and len(cells) and cells.iloc[0] == NESTED:
        raise InputError(
            f"Column {cells.name!r} holds lists or records. Give each of their parts a column of its own, or pass "
            f"--ignore {cells.name!r}."
        )
    if cells.dtype == object and (rows := cells.index[cells.to_numpy() == UNCOMPUTED]).size:
        raise InputError(
            f"Column {cells.name!r} has formulas that were saved without their values, the first in row "
            f"{rows[0]}. Open the file in a spreadsheet program and save it again."
        )


def _holds(cells: pd.Series, test: Callable[[str], bool]) -> bool:
    """Whether most cells pass the test, or all of them if they might as well be levels."""
    if not mostly(cells, test):
        if not any(map(test, sample(cells))):
            return False
        cells = cells.drop_duplicates()  # a word such as "unknown" may fill most rows
        if len(cells) < _FEWEST_BESIDE_A_WORD or not mostly(cells, test):
            return False
    texts = (text for text in cells.unique() if text.casefold() not in MISSING)
    return not mostly(cells, _may_be_a_level) or all(map(test, texts))


def _may_be_a_level(text: str) -> bool:
    """Whether a text may as well name a category, as "Mar 2024", "3/2024", "9 am" and "2 days" may."""
    return bool(re.fullmatch(r"\D*\d+\D*|\d+[-/]\d+", text))


def _is_only_duration(text: str) -> bool:
    return dates.is_duration(text) and not dates.is_time_of_day(text)


def _may_be_compact_dates(numbers: Numbers) -> bool:
    """Whether the numbers are of the size of dates such as 20241231."""
    return bool(1900_01_01 <= np.fmin.reduce(numbers.values.to_numpy(), initial=np.inf) < 2100_00_00)


def _telling_row(moments: pd.Series) -> int | None:
    """Return a row that shows which part was taken for the day."""
    known = moments.dropna().head(1000)
    return (known.dt.day != known.dt.month).idxmax() if len(known) else None


def _is_text(cells: pd.Series, numbers: Numbers) -> bool:
    """Whether a column is categories, codes or free text, as opposed to numbers of which some are spoilt."""
    if are_labels(cells, numbers.unit):
        return True
    if cells.dtype != object or not len(numbers.unread):
        return False
    unread, is_read = numbers.unread, numbers.values.notna()
    texts = unread.iloc[:: 1 + len(unread) // 1000]
    n_read, n_distinct = is_read.sum(), cells[is_read].nunique()
    are_codes = texts.nunique() >= 10 and mostly(texts, lambda text: bool(_CODE.fullmatch(text)))
    if (are_codes and len(unread) > 0.05 * n_read) or (texts.nunique() > 20 and len(unread) > 9 * n_read):
        return True
    # "12 kg" and "15 kg" are numbers, but "1st" and "2nd" are categories.
    units = Counter(unit for text in texts if (unit := unit_of(text)) is not None)
    if numbers.unit:
        are_amounts = len(units) < 3 and cells.nunique() > 15 and units.total() > 0.9 * len(texts)
        return not (are_amounts or n_read > 9 * len(unread) or (n_distinct > 20 and len(units) < 3))
    n_amounts = n_read + max(units.values(), default=0) * len(unread) / len(texts)
    return bool(2 * n_amounts < n_read + len(unread) and n_distinct <= min(20, max(5, unread.nunique())))


def _remedy(numbers: Numbers) -> str:
    unit = unit_of(numbers.unread.iloc[0])
    if unit is None:
        return "Correct or empty that cell." if len(numbers.unread) == 1 else "Correct or empty those cells."
    if unit != numbers.unit:
        return "Write all its numbers in one unit."
    return "Write all its numbers with the same decimal mark, and name no other in --decimal or --thousands."
