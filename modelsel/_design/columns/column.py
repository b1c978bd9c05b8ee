"""What every kind of column can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import attrs
import pandas as pd

from modelsel._design.saved import Saved
from modelsel._interfaces.arrays import Floats

Note = tuple[str, str]
"""A sentence with a gap, and one of the items that fill it."""

_LEFT_OUT = {
    "identifier": "columns that identify the rows were left out: {}",
    "text": "columns of free text were left out: {}. To read their words, give them the kind 'text'",
    "uninformative": "columns of free text were left out, since their words did not help: {}",
}
CONSTANT = "constant columns were left out: {}"


class Unusual(LookupError):
    """A cell that only `Input.read` can make sense of, or complain about."""


class Encoded(NamedTuple):
    """One column of an encoded table: its name, and its mean, scale and range before it was standardized."""

    name: str
    mean: float
    scale: float
    low: float
    high: float


class Sweep(NamedTuple):
    """The values to set an input to, for one picture of its effect.

    Attributes:
        values: A row for each point, with one value for all rows of the sample or one for each.
        points: The positions of those points along an axis in `unit`, or their labels if that is None.
        headings: Lines to put above the labels at these positions.
    """

    title: str
    values: Floats
    points: Sequence[Any] | Floats
    unit: Literal["number", "date", "time"] | None = None
    axis: str = ""
    headings: Mapping[int, str] = {}


@attrs.frozen
class Telling:
    """The entries that raise one output most, and those that lower it most."""

    raising: tuple[str, ...]
    lowering: tuple[str, ...]


class Column(Saved, ABC):
    """What is remembered of a column of the training table."""

    name: str
    telling: tuple[Telling, ...] = ()  # for each output, the entries of its blocks that matter most

    @property
    @abstractmethod
    def inputs(self) -> tuple["Input", ...]:
        """The values that models read of it."""

    @property
    def is_offered(self) -> bool:
        """Whether the user meant the model to read it."""
        return True

    @property
    def as_given(self) -> "Column":
        """The column that says what its cells hold."""
        return self

    @property
    def summaries(self) -> tuple["Input", ...]:
        """Those of its inputs that only sum up something larger, and mean nothing to a user."""
        return ()

    @property
    def main_inputs(self) -> tuple["Input", ...]:
        """Those of its inputs that a term which names it stands for."""
        return self.inputs

    def settled(self) -> "Column":
        """Give it without anything that only training needs."""
        return self

    def parts(self, cells: pd.Series) -> dict[str, Floats]:
        """Compute the inputs that are not the cells themselves, by their names."""
        return {}

    def notes(self) -> Iterator[Note]:
        """Say what was made of it, where that may surprise."""
        yield from ()

    def doubts(self, cells: pd.Series) -> Iterator[str]:
        """Point out what may be a mistake in the training cells."""
        yield from ()


class Input(Column):
    """A column that gives one value for each row: a number, a count of days, or the position of a level.

    The value is NaN for an empty cell and for a level that was not seen in training.
    """

    @property
    def inputs(self) -> tuple["Input", ...]:
        return (self,)

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of its encoded columns. A constant has none."""

    @property
    def n_levels(self) -> int:
        return 0

    @property
    def imputes_gaps(self) -> bool:
        """Whether an empty cell counts as the mean, and so has no effect of its own."""
        return False

    @property
    @abstractmethod
    def usual(self) -> float:
        """A value that says nothing about a row."""

    @abstractmethod
    def read(self, cells: pd.Series) -> Floats: ...

    def read_cell(self, cell: object) -> float:
        """Read one ordinary cell without the fixed costs of pandas. Raise `LookupError` for any other."""
        raise Unusual

    def unseen(self, cells: pd.Series) -> list[str]:
        """Name what these cells hold that training did not."""
        return []

    @abstractmethod
    def encoded(self) -> Iterator[Encoded]: ...

    @abstractmethod
    def as_cells(self, decoded: Floats) -> Any:
        """Turn a column of `Encoding.decoded` into cells whose type tells the kind."""

    @abstractmethod
    def sweeps(self, every: Floats, sample: Floats, heights: Callable[[Floats], Floats]) -> Iterator[Sweep]:
        """Choose the pictures of its effect.

        `every` has its values in all rows, and `sample` in those to average over. `heights` predicts one row
        with each of some values.
        """


@attrs.frozen(slots=False)
class LeftOut(Column):
    """A column that the model does not read. The `reason` is "identifier", "text", "uninformative" or "unused"."""

    name: str
    reason: str

    saved_as = "left out"

    @property
    def inputs(self) -> tuple[Input, ...]:
        return ()

    @property
    def is_offered(self) -> bool:
        return self.reason != "unused"

    def notes(self) -> Iterator[Note]:
        if self.is_offered:
            yield _LEFT_OUT[self.reason], self.name
