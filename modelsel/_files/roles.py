"""From a table and the user's options to the rows that a model is fitted to."""

from collections.abc import Callable, Sequence, Set
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from modelsel._data.chunks.chunks import Chunks
from modelsel._data.dataset import rows_at
from modelsel._files.cells import CellReader, as_category, as_text, as_written
from modelsel._files.conventions import Reading
from modelsel._files.events import checked_follow_up, read_events
from modelsel._files.formats.table import Table, is_empty, left_out
from modelsel._files.target import read_target, task_of
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError, counted, listed
from modelsel._interfaces.loss import Loss

FEWEST_ROWS = 10


@attrs.frozen(kw_only=True)
class Roles:
    """What the user said of the columns.

    Attributes:
        inputs: The only columns that the model reads, or None if it reads all that have no other role.
        texts: The columns whose cells stay text, whether they look like numbers or dates.
        numbers, dates: Those that must hold numbers, or dates.
        curves: Those that get a curve, and so hold no codes.
    """

    target: str
    inputs: Set[str] | None = None
    texts: Set[str] = frozenset()
    numbers: Set[str] = frozenset()
    dates: Set[str] = frozenset()
    curves: Sequence[str] = ()
    loss: Loss | None = None
    ignore: Sequence[str] = ()
    category: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    time_order: bool = False
    time: str | None = None
    event: str | None = None
    start: str | None = None


@attrs.frozen(eq=False, kw_only=True)
class Rows:
    """The usable rows. `task` says in words what is to be learnt, and `notes` what was left out.

    With `time_order` the rows are in the order of time. `times` then numbers their moments from 0, and rows
    of the same moment share a number. It is None if the order of the file is all that is known. `reading` is
    what a saved model should remember of the file. With `chunks`, those are all rows, and these only some.
    A file's X is a data frame. From Python it stays in the form that the user's models expect. If y is the time
    to an event, `events` has a column that says whether it happened, and one with each row's start.
    """

    X: Any
    y: pd.Series
    weights: Floats
    groups: Ints | None
    time_order: bool
    loss: Loss
    task: str
    notes: tuple[str, ...]
    notes_on_columns: tuple[str, ...] = ()  # those of the notes that are not about single rows
    times: Ints | None = None
    reading: Reading | None = None
    chunks: Chunks | None = None
    events: Floats | None = None

    @property
    def follow_up(self) -> Floats:
        """The targets of Cox's loss."""
        assert self.events is not None
        return np.column_stack([self.y, self.events, np.zeros(len(self.y))])

    @property
    def y_to_fit(self) -> Any:
        return self.y.to_numpy() if self.events is None else self.follow_up[:, :3]

    @property
    def n_rows(self) -> int:
        return len(self.y) if self.chunks is None else self.chunks.n_rows

    @property
    def n_groups(self) -> int | None:
        """The number of groups, or None if there are none or too many to list."""
        groups = self.chunks.census.groups if self.chunks and self.chunks.census else self.groups
        return None if groups is None else len(pd.unique(groups))

    def take(self, rows: Ints) -> "Rows":
        return attrs.evolve(
            self,
            X=rows_at(self.X, rows),
            y=self.y.iloc[rows],
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
            events=None if self.events is None else self.events[rows],
        )


def prepare(table: Table, roles: Roles) -> Rows:
    target = table.find(roles.target, "--target")
    weight = table.find(roles.weight, "--weight") if roles.weight else None
    group = table.find(roles.group, "--group") if roles.group else None
    time = table.find(roles.time, "--time") if roles.time else None
    declared = {table.find(name, "--category") for name in roles.category}
    ignored = {table.find(name, "--ignore") for name in roles.ignore}
    if target in (weight, group, time, *ignored):
        raise InputError(
            f"Column {target!r} is the target, so it cannot be a weight, a group, the time or ignored too."
        )
    follow_up = [
        table.find(name, flag) for name, flag in ((roles.event, "--event"), (roles.start, "--start")) if name
    ]
    if len({target, *follow_up}) <= len(follow_up) or (roles.inputs or set()) & {*follow_up[:1]}:
        raise InputError(
            "--target, --event and --start must name different columns, and the event cannot be an input."
        )
    categories, no_inputs = (
        declared | table.categories,
        {target, weight, group, *follow_up, *ignored} - roles.numbers,
    )
    labels = set(roles.texts).difference([weight, time])
    for name in (roles.numbers | (roles.inputs or set())) & {target, *ignored}:
        role = "the target" if name == target else "ignored"
        raise InputError(f"An option names {name!r}, which is {role}, as an input.")
    for name in declared & (roles.numbers | roles.dates):
        raise InputError(f"--category names {name!r}, but another option reads it as numbers or dates.")
    if roles.inputs is not None:
        unnamed = set(table.cells) - roles.inputs
        no_inputs, ignored = {*unnamed}, unnamed.difference([target, weight, group, time, *follow_up])
    unparsed = ignored | declared | labels | {*follow_up[:1]}
    reader = CellReader(table, [name for name in table.cells if name not in unparsed])

    on_target, on_rows = list[str](), list[str]()
    read_y = partial(read_target, reader, roles.loss, target in categories, on_target)
    rows, y, weights = usable_rows(table.cells, reader, target, read_y, weight, on_rows)
    notes = [*on_target, *on_rows]
    nameless = set(table.unnamed) - no_inputs
    no_inputs.update(row_numbers(rows, [name for name in rows if name in nameless], notes))
    ordered = [table.find(name, "--terms") for name in roles.curves] + ([time] if time else [])
    readers: dict[str, Callable[[pd.Series], pd.Series]] = dict.fromkeys(
        ordered, partial(reader.input, is_ordered=True)
    )
    readers |= dict.fromkeys(labels, as_text) | dict.fromkeys(categories, as_category)
    readers |= dict.fromkeys(roles.numbers, reader.numbers) | dict.fromkeys(roles.dates, reader.dates)
    inputs = {
        name: readers.get(name, reader.input)(column)
        for name, column in rows.items()
        if name not in no_inputs
    }
    moments = None if time is None else reader.input(rows[time], is_ordered=True, in_utc=True)
    ends = [read_events(reader, rows[name]) for name in follow_up[:1]]
    ends += [reader.numbers(rows[name]) for name in follow_up[1:]]
    reader.check()
    for column in ends:
        rows = _without(rows, column[rows.index].isna(), f"without a value of {column.name!r}", notes)
    notes += (on_columns := reader.notes())
    if moments is not None:
        rows = _without(rows, moments[rows.index].isna(), f"without a value of {time!r}", notes)
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"The table has {counted(len(rows), 'usable row')}; fitting and testing need at least {FEWEST_ROWS}. "
            + " ".join(notes)
        )

    times = None if moments is None else _times(moments[rows.index])
    order = rows.index if times is None else times.index
    X = pd.DataFrame(inputs, index=order)
    for name in X.columns.intersection(table.unnamed):
        raise InputError(
            f"The header gives {name} no name, but row {X[name].first_valid_index()} has a value in it. "
            f"Name it, or pass --ignore {name!r}."
        )
    if X.columns.empty:
        raise InputError(f"The table has no column to predict {target!r} from.")
    if all(column.nunique(dropna=False) == 1 for _, column in X.items()):
        on_columns.append(
            f"Warning: Every input has one value in all rows ({listed(list(map(repr, X.columns)))}), so the model "
            f"predicts the same {target!r} for all."
        )
        notes.append(on_columns[-1])
    events = checked_follow_up(y[order], *(column[order] for column in ends)) if ends else None
    y, loss, task = task_of(y[order], roles.loss)
    return Rows(
        X=X,
        y=y,
        weights=weights[order].to_numpy(),
        groups=None if group is None else pd.factorize(group_labels(rows[group][order]))[0],
        time_order=roles.time_order or times is not None,
        times=None if times is None else times.to_numpy(),
        loss=loss,
        task=task,
        notes=(*table.notes, *notes),
        notes_on_columns=(*on_target, *on_columns),
        reading=reader.settled(),
        events=events,
    )


def usable_rows(
    cells: pd.DataFrame,
    reader: CellReader,
    target: str,
    read_y: Callable[[pd.Series], pd.Series],
    weight: str | None,
    notes: list[str],
) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Return the cells, targets and weights of the rows that have a target and some weight, and note the others."""
    rows = _without(cells, is_empty(cells[target]), f"without a value of {target!r}", notes)
    y = read_y(rows[target])
    rows = _without(rows, y.isna(), f"with a missing value of {target!r}", notes)
    weights = pd.Series(1.0, index=rows.index) if weight is None else reader.numbers(rows[weight])
    for row in weights.index[~(weights >= 0)]:
        reader.check()  # it says more of a cell that is no number
        raise InputError(f"Weights must be 0 or more, but row {row} of {weight!r} has {rows[weight][row]!r}.")
    rows = _without(rows, weights == 0, "of weight 0", notes)
    return rows, y[rows.index], weights[rows.index]


def _without(rows: pd.DataFrame, unusable: pd.Series, why: str, notes: list[str]) -> pd.DataFrame:
    notes += left_out(rows.index[unusable], "row", why)
    return rows[~unusable] if unusable.any() else rows


def group_labels(column: pd.Series) -> pd.Series:
    texts = as_text(column)
    for row in column.index[texts.isna()]:
        raise InputError(f"Every row needs a group, but row {row} of {column.name!r} is empty.")
    return texts


def _times(moments: pd.Series) -> pd.Series:
    """Give each row's rank among the distinct moments, in their order."""
    if isinstance(first := moments.iloc[0], str):
        raise InputError(
            f"--time needs dates or numbers, but row {moments.index[0]} of {moments.name!r} has {first!r}."
        )
    ranks, distinct = pd.factorize(moments, sort=True)
    if len(distinct) == 1:
        raise InputError(f"--time needs several times, but {moments.name!r} is the same in every row.")
    return pd.Series(ranks, index=moments.index).sort_values(kind="stable")


def row_numbers(cells: pd.DataFrame, unnamed: Sequence[str], notes: list[str]) -> list[str]:
    """Find the unnamed columns that number the rows, as pandas' index does, and note that they are left out."""
    names = [
        name for name in unnamed if cells[name].is_unique and as_written(cells[name]).str.isdigit().all()
    ]
    notes += [f"Left out {name}, which has no name and numbers the rows." for name in names]
    return names
