"""Settling cells that read two ways, such as 1,234 and 03/04/2024."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import attrs
import pandas as pd
from attrs.validators import deep_mapping, in_, instance_of, optional

from modelsel._files.formats.table import Table
from modelsel._files.spelling.dates import Dates, is_date
from modelsel._files.spelling.numbers import Marks, find_marks, is_number
from modelsel._files.spelling.samples import mostly
from modelsel._files.spelling.short_dates import are_short_dates
from modelsel._interfaces.errors import InputError

Answer = TypeVar("Answer")

_ROWS_OF_EVIDENCE = 20_000


@attrs.frozen(kw_only=True)
class Reading:
    """What a saved model remembers of its training file. None where that file left the question open."""

    sep: str | None = attrs.field(default=None, validator=optional(instance_of(str)))
    decimal: str | None = attrs.field(default=None, validator=in_((".", ",", None)))
    day_first: bool | None = attrs.field(default=None, validator=optional(instance_of(bool)))
    units: Mapping[str, str] = attrs.field(
        factory=dict, validator=deep_mapping(instance_of(str), instance_of(str), instance_of(dict))
    )

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Reading":
        try:
            return cls(**{key: saved[key] for key in attrs.fields_dict(cls) if key in saved})
        except (TypeError, ValueError) as error:
            raise InputError("The saved model is damaged in its entry 'reading'.") from error


@attrs.define(slots=False)
class Conventions:
    """An option decides first, then the column itself, the file's `witnesses`, and what a model `remembered`.

    A column that none of them settles is read one way for now, and is listed by `doubts`.
    """

    table: Table
    witnesses: Sequence[str]
    remembered: Reading
    _decimals: set[str] = attrs.field(init=False, factory=set)
    _orders: set[bool] = attrs.field(init=False, factory=set)
    _two_way_numbers: dict[str, str] = attrs.field(init=False, factory=dict)
    _two_way_dates: dict[str, str] = attrs.field(init=False, factory=dict)

    def decimal(self, name: str, marks: Marks) -> str:
        decimal = self.table.dialect.decimal_mark or marks.decimal
        if decimal is None and marks.two_way:
            decimal = self._settle_decimal("," if "," in marks.two_way else ".")
            if decimal is None:
                self._two_way_numbers[name] = marks.two_way
        self._decimals |= {decimal} if decimal else set()
        return decimal or "."

    def day_first(self, dates: Dates) -> bool:
        order = self.table.dialect.day_first
        order = dates.shown_order() if order is None else order
        if order is None and (example := dates.two_way()):
            order = _only(self._shown_orders) if self._shown_orders else self.remembered.day_first
            if order is None:
                self._two_way_dates[dates.cells.name] = example
        self._orders |= set() if order is None else {order}
        return bool(order)

    def doubts(self) -> Iterator[str]:
        if examples := self._two_way_numbers:
            marks = [mark for mark in ",." if any(mark in text for text in examples.values())]
            yield (
                f"These numbers read two ways: {_listing(examples)}. Pass --decimal '{marks[0]}' if "
                f"'{marks[0]}' is the decimal mark, or --thousands '{marks[0]}' if it separates thousands."
            )
        if examples := self._two_way_dates:
            yield f"These dates read two ways: {_listing(examples)}. Pass --day-first or --month-first."

    def settled(self, units: Mapping[str, str]) -> Reading:
        dialect = self.table.dialect
        decimal = dialect.decimal_mark or _only(self._decimals)
        return Reading(
            sep=self.table.sep,
            decimal=decimal if decimal in (".", ",") else None,
            day_first=_only(self._orders) if dialect.day_first is None else dialect.day_first,
            units=dict(units),
        )

    def _settle_decimal(self, mark: str) -> str | None:
        """Decide the decimal mark of a column in which three digits follow `mark` wherever it stands."""
        if len(self._shown_decimals) == 1:
            return _only(self._shown_decimals)
        sep, memory = self.table.sep, self.remembered
        # A file with another separator comes from another program, whose thousands marks are unknown.
        is_alike = sep is None or memory.sep is None or sep == memory.sep
        if memory.decimal and not self._shown_decimals and (is_alike or mark == memory.decimal):
            return memory.decimal
        # Programs that write decimal commas are the ones that separate cells by semicolons.
        is_usual = not self.table.is_sep_unusual and (sep == "," or memory.decimal != ",")
        return "." if mark == "." and is_usual else None

    @cached_property
    def _shown_decimals(self) -> set[str]:
        return {
            mark
            for cells in self._evidence()
            if mostly(cells, is_number)
            and are_short_dates(cells) is False
            and (mark := find_marks(cells).decimal)
        }

    @cached_property
    def _shown_orders(self) -> set[bool]:
        orders = (Dates.of(cells).shown_order() for cells in self._evidence() if mostly(cells, is_date))
        return {order for order in orders if order is not None}

    def _evidence(self) -> Iterator[pd.Series]:
        rows = self.table.cells.iloc[:: 1 + len(self.table.cells) // _ROWS_OF_EVIDENCE]
        return (cells for name in self.witnesses if (cells := rows[name]).dtype == object)


def _only(answers: set[Answer]) -> Answer | None:
    return next(iter(answers)) if len(answers) == 1 else None


def _listing(examples: Mapping[str, str]) -> str:
    return ", ".join(f"{text!r} in column {name!r}" for name, text in examples.items())
