"""Every part's rows, read as the pilot's were and kept on the workers."""

from collections.abc import Mapping
from datetime import time
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from dask.base import compute, persist
from dask.delayed import delayed

from modelsel._data.chunks.census import census_of
from modelsel._data.chunks.chunks import Chunks
from modelsel._data.chunks.tree import or_refusal
from modelsel._files.cells import CellReader, as_category, as_text
from modelsel._files.classes import class_key
from modelsel._files.conventions import Reading
from modelsel._files.folder.parts import Folder, PartReader
from modelsel._files.formats.table import Table
from modelsel._files.roles import Roles, Rows, group_labels, prepare, usable_rows
from modelsel._interfaces.errors import InputError, counted
from modelsel._interfaces.quoting import Quoting, discreet

_MOST_NOTES = 8


class _Part(NamedTuple):
    """The fields of a `Chunk`, and what was left out of them."""

    X: pd.DataFrame
    y: pd.Series
    sample_weight: pd.Series
    groups: np.ndarray[Any, Any] | None
    notes: list[str]


@attrs.frozen(eq=False, kw_only=True)
class _Plan:
    """What the pilot has settled.

    Attributes:
        kinds: For each input, the name of the method of `CellReader` that reads it, or "text" or "category".
        classes: For each spelling of the target, its class, or None if it counts as missing. Amounts have none.
        years: The first and last year in each column of dates.
    """

    reader: PartReader
    target: str
    weight: str | None
    group: str | None
    kinds: Mapping[str, str]
    classes: Mapping[str, Any] | None
    years: Mapping[str, tuple[int, int]]
    reading: Reading | None

    def __call__(self, name: str) -> _Part | None:
        if (table := self.reader.table(name)) is None:
            return None
        numeric = [name for name, kind in self.kinds.items() if kind not in ("text", "category")]
        reader, notes = CellReader(table, numeric, self.reading), list(table.notes)
        reader.known_years.update(self.years)
        read_y = reader.numbers if self.classes is None else self._labels
        rows, y, weights = usable_rows(table.cells, reader, self.target, read_y, self.weight, notes)
        ways = {"text": as_text, "category": as_category}
        inputs = {
            name: (ways.get(kind) or getattr(reader, kind))(rows[name]) for name, kind in self.kinds.items()
        }
        reader.check()
        groups = None if self.group is None else _group_numbers(rows[self.group])
        return _Part(pd.DataFrame(inputs), y.infer_objects(), weights, groups, notes)

    def _labels(self, cells: pd.Series) -> pd.Series:
        assert self.classes is not None
        codes, spellings = pd.factorize(as_text(cells))
        try:
            labels = np.array([self.classes[class_key(str(each))] for each in spellings], dtype=object)
        except KeyError:
            raise InputError(
                f"The target {self.target!r} has too many classes. For amounts, pass --loss squared."
            ) from None
        return pd.Series(labels[codes], cells.index, object)


def rows_of(folder: Folder, reader: PartReader, pilot: Table, roles: Roles) -> Rows:
    """Return the pilot's rows, with those of all parts as their `chunks`."""
    weight = pilot.find(roles.weight, "--weight") if roles.weight else None
    # A row of weight 0 may be the pilot's only one with some spelling of a class.
    some = prepare(attrs.evolve(pilot, cells=pilot.cells.assign(**{weight: 1.0} if weight else {})), roles)
    plan = _Plan(
        reader=reader,
        target=some.y.name,
        weight=weight,
        group=pilot.find(roles.group, "--group") if roles.group else None,
        kinds={name: _kind_of(column) for name, column in some.X.items()},
        classes=_classes(pilot.cells[some.y.name], some.y) if some.loss.is_categorical else None,
        years={
            name: (each.min().year, each.max().year)
            for name, each in some.X.items()
            if each.dtype.kind == "M"
        },
        reading=some.reading,
    )
    sent = delayed(plan, traverse=False)
    parts = persist({name: delayed(or_refusal)(sent, name, prefix=f"In {name}: ") for name in folder.names})[
        0
    ]
    found = compute({name: delayed(_length_and_notes)(part) for name, part in parts.items()})[0]
    for refusal in (each for each in found.values() if isinstance(each, InputError)):
        raise refusal
    filled = {name: part for name, part in parts.items() if found[name][0]}
    fields = ("X", "y", "sample_weight", "groups")[: 4 if plan.group else 3]
    chunks = Chunks(
        pieces={field: [getattr(part, field) for part in filled.values()] for field in fields},
        names=list(filled),
        n_columns=len(plan.kinds),
        lengths=[found[name][0] for name in filled],
    )
    chunks = attrs.evolve(chunks, census=census_of(chunks, some.loss.is_categorical))
    notes = [f"Read {counted(len(filled), 'part')}.", *folder.notes, *pilot.notes, *some.notes_on_columns]
    return attrs.evolve(some, chunks=chunks, notes=(*notes, *_on_parts(found)))


def _kind_of(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if column.dtype.kind in "fmM":
        return {"f": "numbers", "m": "durations", "M": "dates"}[column.dtype.kind]
    return "times_of_day" if any(isinstance(each, time) for each in column.dropna().iloc[:1]) else "text"


def _classes(cells: pd.Series, labels: pd.Series) -> dict[str, Any]:
    keys = as_text(cells).dropna().map(lambda each: class_key(str(each)))
    return dict.fromkeys(keys) | dict(zip(keys[labels.index], labels.tolist(), strict=True))


def _group_numbers(cells: pd.Series) -> Any:
    """Hash the labels to integers that a float can hold, which are quicker to put into folds than text."""
    texts = group_labels(cells).map(lambda each: class_key(str(each))).to_numpy(object)
    return (pd.util.hash_array(texts) >> np.uint64(11)).astype(np.int64)


def _length_and_notes(part: _Part | InputError | None) -> tuple[int, list[str]] | InputError:
    if isinstance(part, InputError):
        return part
    return (0, []) if part is None else (len(part.y), part.notes)


def _on_parts(found: Mapping[str, tuple[int, list[str]]]) -> list[str]:
    """Return the notes on the parts, and tell only once a note that several have."""
    parts_by_note: dict[str, list[str]] = {}
    for name, (_, notes) in found.items():
        for note in notes:
            parts_by_note.setdefault(note, []).append(name)
    told = [
        Quoting(  # a part's path may name a level
            f"In {first}{f' and {len(others):,} more' if others else ''}: {note}",
            f"In {counted(1 + len(others), 'part')}: {discreet(note)}",
        )
        for note, (first, *others) in parts_by_note.items()
    ]
    more = len(told) - _MOST_NOTES
    return told[:_MOST_NOTES] + [f"There are {more:,} more such notes on the parts."] * (more > 0)
