"""What the summary says of how a table's columns are read."""

from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.column import Input, Note
from modelsel._design.terms.columns import Columns
from modelsel._design.terms.design import Terms
from modelsel._design.terms.kinds import Smooth
from modelsel._interfaces.errors import listed
from modelsel._interfaces.quoting import Quoting, discreet

_FEW_CODES = 12


def on_numbers_in_by(design: Terms, columns: Columns) -> Iterator[Note]:
    for term in design.terms:
        if isinstance(term, Smooth) and term.times and 2 < columns.distinct(term.times) <= _FEW_CODES:
            yield (
                "a number in by multiplies the curve. For a curve at each value, write by=factor(...): {}",
                term.text,
            )


def on_merged_levels(frame: pd.DataFrame, inputs: Iterable[Input]) -> Iterator[Note]:
    return (note for each in inputs if isinstance(each, Category) for note in each.merged(frame[each.name]))


def with_gaps(
    inputs: Iterable[Input], frame: pd.DataFrame, told: Mapping[str, str]
) -> Iterator[tuple[Input, str]]:
    """Find the inputs that have empty cells, each with its name and their number, unless that is `told`."""
    counts = frame.isna().sum().to_dict()
    return (
        (each, f"{each.name} ({told.get(each.name, counts[each.name])})")
        for each in inputs
        if counts[each.name]
    )


def sentences(notes: Iterable[Note]) -> list[str]:
    items: dict[str, list[str]] = {}
    for sentence, item in notes:
        items.setdefault(sentence, []).append(item)
    return [
        Quoting(sentence.format(listed(own)), sentence.format(listed([*dict.fromkeys(map(discreet, own))])))
        for sentence, own in items.items()
    ]
