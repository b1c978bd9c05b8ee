"""LightGBM under any of our losses, through its public interface. It is imported only when trees are grown."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from modelsel._data.splits import Split
from modelsel._estimators.forest import Forest
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.loss import Loss
from modelsel._runtime.deadline import is_out_of_time
from modelsel._runtime.threads import cores

_MOST_ROUNDS = 1500
_PATIENCE = 40
_LEAST_GAIN = 3e-4  # of the error, within the patience
_FEWEST_CELLS_FOR_THREADS = 100_000
_DIGITS = 7  # of a leaf, in the unit of the outputs: LightGBM's gradients have no more
_FIXED = {
    "metric": "None",
    "verbose": -1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
}


class Boosting:
    """Trees that add to `start`, in multiples of `unit`. LightGBM's labels are the numbers of the rows."""

    def __init__(
        self,
        X: Floats,
        categories: Sequence[int],
        targets: Floats,
        weights: Floats,
        loss: Loss,
        start: Floats,
        unit: float,
        options: Mapping[str, Any],
    ) -> None:
        import lightgbm

        self._library, self._X, self._targets, self._weights = (
            lightgbm,
            X,
            targets,
            weights / weights[weights > 0].mean(),
        )
        self._loss, self._start, self._unit = loss, start, unit
        # Curvatures count in rows, unless the loss is a likelihood and so has a unit of its own.
        self._usual = float(np.average(self._curvatures(start, targets).mean(axis=1), weights=weights)) or 1.0
        threads = cores() if X.size >= _FEWEST_CELLS_FOR_THREADS else 1
        self._options = _FIXED | {"num_class": targets.shape[1], "num_threads": threads, **options}
        self._data = lightgbm.Dataset(
            X,
            np.arange(len(X)),
            categorical_feature=list(categories),
            params=self._options,
            free_raw_data=False,
        )
        # LightGBM copies its options deeply, which for a method would copy all of these rows.
        self._options["objective"] = lambda added, data: self._derivatives(added, data)
        self._parts: dict[int, tuple[Any, Floats, Floats, Floats]] = {}

    def cross_validate(self, folds: Sequence[Split]) -> tuple[list[Any], int]:
        """Each fold's trees, and the number of rounds that is best for all folds together."""
        errors: list[float] = []

        def stop(state: Any) -> None:
            errors.append(state.evaluation_result_list[0][2])
            has_stalled = len(errors) > _PATIENCE and min(errors) > (1 - _LEAST_GAIN) * min(
                errors[:-_PATIENCE]
            )
            if has_stalled or is_out_of_time():
                raise self._library.EarlyStopException(state.iteration, state.evaluation_result_list)

        found = self._library.cv(
            self._options,
            self._data,
            _MOST_ROUNDS,
            folds,
            feval=self._error,
            callbacks=[stop],
            return_cvbooster=True,
        )
        return found["cvbooster"].boosters, 1 + int(np.argmin(errors))

    def train(self, rows: Ints, rounds: int) -> Any:
        """None if the time runs out."""

        def stop(state: Any) -> None:
            if is_out_of_time():
                raise TimeoutError

        try:
            data = self._data.subset(rows.tolist())
            return self._library.train(
                self._options, data, rounds, keep_training_booster=True, callbacks=[stop]
            )
        except TimeoutError:
            return None

    def outputs(self, booster: Any, rounds: int, rows: Ints) -> Floats:
        added = booster.predict(self._X[rows], num_iteration=rounds, num_threads=self._options["num_threads"])
        return np.asarray(self._start[rows] + self._unit * added.reshape(len(rows), -1))

    def _part(self, data: Any) -> tuple[Floats, Floats, Floats]:
        if id(data) not in self._parts:
            rows = data.get_label().astype(np.intp)
            self._parts[id(data)] = data, self._start[rows], self._targets[rows], self._weights[rows, None]
        return self._parts[id(data)][1:]

    def _derivatives(self, added: Floats, data: Any) -> tuple[Floats, Floats]:
        start, targets, weights = self._part(data)
        outputs = start + self._unit * added.reshape(start.shape)
        gradients, curvatures = self._loss.gradient(outputs, targets), self._curvatures(outputs, targets)
        if not self._loss.is_likelihood:  # the quantile loss, for one, hardly curves at most rows
            gradients, curvatures = gradients / self._usual, (curvatures / self._usual + 1) / 2
        return (weights / self._unit * gradients).reshape(added.shape), (weights * curvatures).reshape(
            added.shape
        )

    def _curvatures(self, outputs: Floats, targets: Floats) -> Floats:
        hessians = capabilities.expected_hessian(self._loss, outputs, targets)
        return np.maximum(hessians if hessians.ndim == 2 else hessians.diagonal(axis1=1, axis2=2), 0)

    def _error(self, added: Floats, data: Any) -> tuple[str, float, bool]:
        start, targets, weights = self._part(data)
        losses = self._loss.value(start + self._unit * added.reshape(start.shape), targets)
        return "error", float(weights[:, 0] @ losses), False


def as_forest(parts: Sequence[tuple[Any, int, float]], start: Floats) -> Forest:
    """The sum of some boosters, each with its number of rounds and its factor."""
    splits: list[tuple[Any, ...]] = []
    leaves, sizes = list[float](), list[int]()

    def walk(node: dict[str, Any], first: int, factor: float) -> int:
        """Gives the number after that of the node's last leaf."""
        if "leaf_value" in node:
            leaves.append(round(factor * node["leaf_value"], _DIGITS))
            return first + 1
        middle = walk(node["left_child"], first, factor)
        splits.append((node["split_feature"], *_rule(node), first, middle))
        return walk(node["right_child"], middle, factor)

    for booster, rounds, factor in parts:
        sizes += [walk(tree["tree_structure"], 0, factor) for tree in booster.dump_model(rounds)["tree_info"]]
    columns, thresholds, levels, gaps_go_left, firsts, middles = (
        zip(*splits, strict=True) if splits else [()] * 6
    )
    return Forest(
        start=start,
        sizes=np.array(sizes, dtype=np.intp),
        leaves=np.array(leaves, dtype=np.float64),
        columns=np.array(columns, dtype=np.intp),
        thresholds=np.array(thresholds, dtype=np.float64),
        levels=levels,
        gaps_go_left=np.array(gaps_go_left, dtype=bool),
        firsts=np.array(firsts, dtype=np.intp),
        middles=np.array(middles, dtype=np.intp),
    )


def _rule(node: dict[str, Any]) -> tuple[float, tuple[int, ...], bool]:
    """A column that had no gaps in training reads one as 0."""
    threshold = node["threshold"]
    if node["decision_type"] == "==":
        return 0.0, tuple(int(level) for level in str(threshold).split("||")), False
    return threshold, (), node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
