"""LightGBM under any of our losses, through its public interface. It is imported only when trees are grown."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, NamedTuple

import numpy as np

from modelsel._data.splits import Split
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import ModelselError
from modelsel._learners.rows import TrainingRows, counted, with_offset
from modelsel._linalg.stacks import diagonals
from modelsel._runtime.deadline import is_out_of_time
from modelsel._runtime.threads import cores

_PATIENCE = 2.5  # in rounds times the learning rate
_LEAST_GAIN = 5e-4  # of the error, within the patience
_FEWEST_CELLS_FOR_THREADS = 100_000
_FIXED = {
    "metric": "None",
    "verbose": -1,
    "deterministic": True,
    "force_row_wise": True,
    "feature_pre_filter": False,
}


class Grown(NamedTuple):
    """A LightGBM booster, of which so many rounds count.

    Attributes:
        fair_rounds: For a fold, the number that was best for the other folds.
        shift: What its rows' start differed by from that of all rows.
    """

    booster: Any
    rounds: int
    fair_rounds: int = 0
    shift: Floats | float = 0.0


class _Part(NamedTuple):
    """The rows of one of LightGBM's data sets, and their error after each round if they are validated on."""

    start: Floats
    targets: Floats
    weights: Floats
    errors: list[float]


def library() -> Any:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise ModelselError(
            f"The trees of the default model need LightGBM, which did not load: {str(error).splitlines()[0]}. It needs "
            "OpenMP. Run 'brew install libomp' on a Mac, or 'apt install libgomp1' on Debian and Ubuntu. Or do without "
            "trees, with the candidates linear, additive, kernel and nets."
        ) from error
    return lightgbm


class Boosting:
    """Trees on the columns X of some rows. They add to the outputs `start`, in multiples of `unit`."""

    def __init__(
        self,
        rows: TrainingRows,
        X: Floats,
        categories: list[int],
        start: Floats,
        unit: float,
        options: Mapping[str, Any],
    ) -> None:
        self._library, self._rows, self._X, self._start, self._unit = library(), rows, X, start, unit
        self._counted, self._is_stopped = counted(rows), False
        self._weights = rows.weights / rows.weights[self._counted].mean()
        curvatures = self._curvatures(with_offset(rows, start, np.arange(len(X))), rows.targets)
        self._usual = float(self._weights @ curvatures.mean(axis=1)) / len(self._counted)
        threads = cores() if X.size >= _FEWEST_CELLS_FOR_THREADS else 1
        own = {"num_class": rows.n_outputs, "num_threads": threads, "seed": rows.seed % 2**31}
        self._options = {**_FIXED, **own, **options}
        self._data = self._library.Dataset(
            X[self._counted],
            np.zeros(len(self._counted)),
            categorical_feature=categories,
            params=self._options,
            free_raw_data=False,
        )
        self._parts: dict[Any, _Part] = {}

    def cross_validate(
        self, folds: Sequence[Split], shifts: Floats, rate: float, most_rounds: int
    ) -> list[Grown]:
        """Grow each fold's trees, up to the round that is best for all folds together.

        A fold's `shifts` take its validation rows out of the start. On few rows, a start or a number of rounds that had
        seen them would win the trees a share by itself.
        """
        errors, patience, validated = list[float](), int(_PATIENCE / rate), list[_Part]()

        def prepare(training: Any, own: Any, options: Any) -> tuple[Any, Any, Any]:
            for data, rows in zip((training, own), folds[number := len(validated)], strict=True):
                self._parts[data] = self._part(np.sort(rows), shifts[number])
            validated.append(self._parts[own])
            return training, own, options

        def stop(state: Any) -> None:
            errors.append(state.evaluation_result_list[0][2])
            has_stalled = len(errors) > patience and min(errors) > (1 - _LEAST_GAIN) * min(errors[:-patience])
            if has_stalled or self._is_stopped or is_out_of_time():
                raise self._library.EarlyStopException(state.iteration, state.evaluation_result_list)

        pairs = [tuple(self._counted.searchsorted(rows) for rows in pair) for pair in folds]
        found = self._on_own_thread(
            self._library.cv,
            self._at(rate),
            self._data,
            most_rounds,
            pairs,
            feval=self._error,
            fpreproc=prepare,
            callbacks=[stop],
            return_cvbooster=True,
        )
        by_fold = np.array([part.errors for part in validated])
        of_others = by_fold.sum(axis=0) - by_fold * (len(folds) > 1)
        return [
            Grown(booster, 1 + int(np.argmin(errors)), 1 + int(others.argmin()), shift)
            for booster, others, shift in zip(found["cvbooster"].boosters, of_others, shifts, strict=False)
        ]

    def train(self, rate: float, rounds: int) -> Grown | None:
        """Grow trees on all rows. Return None if the time runs out."""

        def stop(state: Any) -> None:
            if self._is_stopped or is_out_of_time():
                raise TimeoutError

        self._parts[self._data] = self._part(self._counted, 0.0)
        try:
            more = {"keep_training_booster": True, "callbacks": [stop]}
            return Grown(
                self._on_own_thread(self._library.train, self._at(rate), self._data, rounds, **more), rounds
            )
        except TimeoutError:
            return None

    def held_out(self, grown: Sequence[Grown], folds: Sequence[Split]) -> Floats:
        """Give the outputs of each fold's trees for its validation rows."""
        return np.concatenate(
            [self._outputs(each, rows) for each, (_, rows) in zip(grown, folds, strict=True)]
        )

    def _on_own_thread(self, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """LightGBM keeps its verbosity for each thread, so on the user's it would stay silent for good."""
        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(copy_context().run, call, *arguments, **options).result()
            except KeyboardInterrupt:
                self._is_stopped = True
                raise

    def _outputs(self, grown: Grown, rows: Ints) -> Floats:
        added = grown.booster.predict(
            self._X[rows], 0, grown.fair_rounds, num_threads=self._options["num_threads"]
        )
        return np.asarray(self._start[rows] + grown.shift + self._unit * added.reshape(len(rows), -1))

    def _at(self, rate: float) -> dict[str, Any]:
        # LightGBM copies its options deeply, which for a bound method would copy all of these rows.
        return self._options | {
            "learning_rate": rate,
            "objective": lambda added, data: self._derivatives(added, data),
        }

    def _part(self, rows: Ints, shift: Floats | float) -> _Part:
        start = with_offset(self._rows, self._start[rows] + shift, rows)
        return _Part(start, self._rows.targets[rows], self._weights[rows, None], [])

    def _derivatives(self, added: Floats, data: Any) -> tuple[Floats, Floats]:
        (start, targets, weights, _), loss = self._parts[data], self._rows.loss
        outputs = start + self._unit * added.reshape(start.shape)
        gradients, curvatures = (
            loss.gradient(outputs, targets) / self._unit,
            self._curvatures(outputs, targets),
        )
        # A leaf's decay is meant in rows. Only a likelihood's row can count for less, as one of a rare class does.
        per_row = max(self._usual, 1.0) if loss.is_likelihood else self._usual
        gradients, curvatures = gradients / per_row, curvatures / per_row
        if not loss.is_likelihood:  # half is shared out evenly, since a quantile's is 0 at most rows
            curvatures = (curvatures + 1) / 2
        return (weights * gradients).reshape(added.shape), (weights * curvatures).reshape(added.shape)

    def _curvatures(self, outputs: Floats, targets: Floats) -> Floats:
        if capabilities.is_softmax(self._rows.loss):  # the diagonal alone, without a matrix for each row
            probabilities = self._rows.loss.mean(outputs)
            return probabilities * (1 - probabilities)
        hessians = capabilities.expected_hessian(self._rows.loss, outputs, targets)
        return np.maximum(diagonals(hessians), 0)

    def _error(self, added: Floats, data: Any) -> tuple[str, float, bool]:
        start, targets, weights, errors = self._parts[data]
        losses = self._rows.loss.value(start + self._unit * added.reshape(start.shape), targets)
        errors.append(float(weights[:, 0] @ losses))
        return "error", errors[-1], False
