"""What the built-in candidates have in common."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from modelsel._estimators.blend.candidate import Candidate, TrainingRows, Trial
from modelsel._estimators.blend.table import Table
from modelsel._estimators.features import Feature
from modelsel._estimators.outcome import Outcome
from modelsel._estimators.predictor import Member
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._search.result import Result, details_of
from modelsel._tables import limits

_FEWEST_ROWS = 25
_MOST_WEIGHTS_OF_A_SLOPE_EACH = 2000


class BuiltIn(Candidate):
    """It reads the `Table` with its shared work, and what it learns is an `Outcome`."""

    accepts_sparse: ClassVar[bool] = True

    @abstractmethod
    def seconds(self, table: Table) -> float: ...

    @abstractmethod
    def trials(self, table: Table) -> Iterator[Trial]: ...

    def suits(self, table: Table) -> bool:
        """A flexible model needs some rows, and a dense table of modest width."""
        width = table.summary.width
        return (
            len(table.counted) >= _FEWEST_ROWS
            and not table.setup.encoding.is_of_matrix
            and (width + 1) * table.n_outputs <= _MOST_WEIGHTS_OF_A_SLOPE_EACH
            and width * len(table.y) <= limits.MOST_CELLS
        )

    def cost(self, rows: TrainingRows) -> float:
        assert isinstance(rows, Table)
        return self.seconds(rows) if self.suits(rows) else math.inf

    def cross_validate(self, rows: TrainingRows) -> Iterator[Trial]:
        assert isinstance(rows, Table)
        return self.trials(rows)

    def fit(self, rows: TrainingRows) -> Any:
        return next(self.cross_validate(rows))[1]()

    def outputs(self, learnt: Any, X: Floats, loss: Loss) -> Floats:
        return np.asarray(sum(member.share * member.outputs(X) for member in learnt.members))


def outcome_of(
    table: Table,
    name: str,
    features: tuple[Feature, ...],
    results: Sequence[Result],
    outputs: Floats,
    **more: Any,
) -> Outcome:
    """The even mean of some models that the engine trained. `outputs` are those for the rows left out."""
    floor, ceiling = table.bounds
    shared: dict[str, Any] = {
        "features": features,
        "floor": floor,
        "ceiling": ceiling,
        "share": 1 / len(results),
        "name": name,
    }
    return Outcome(
        [
            Member(model=details_of(each).model, weights=each.weights, mask=each.mask, **shared, **more)
            for each in results
        ],
        [attrs.evolve(each, validation_error=table.error(outputs)) for each in results],
    )
