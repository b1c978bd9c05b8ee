"""LightGBM under any of our losses, through its public interface. It is imported only when trees are grown."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np

from modelsel._data.splits import Split
from modelsel._interfaces import predictors
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import ModelselError
from modelsel._learners.rows import TrainingRows, counted, gain_unit, with_offset
from modelsel._runtime.deadline import is_out_of_time
from modelsel._runtime.threads import crew_size, in_spare_time, map_on_threads

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")

# In rounds times the learning rate: how long to wait for a gain, between meetings of the folds, and between errors.
_PATIENCE, _STRETCH, _STEP = 2.0, 1.0, 0.2
_LEAST_GAIN = 5e-4  # of the error, within the patience
_ROUNDS_AHEAD = 10  # at a time
_FEWEST_CELLS_FOR_THREADS = 3_000_000  # with fewer, several boosters use the cores better than one can
_FIXED = {
    "objective": "none",
    "metric": "None",
    "verbose": -1,
    "deterministic": True,
    "feature_pre_filter": False,
    "bin_construct_sample_cnt": 12_000,  # with all rows, finding the bins could take as long as the trees
}


class Grown(NamedTuple):
    """A LightGBM booster, of which so many rounds count.

    Attributes:
        outputs: For a fold, those for its validation rows after the rounds that were best for the other folds.
        shift: What its rows' start differed by from that of all rows.
    """

    booster: Any
    rounds: int
    outputs: Floats = np.zeros(0)
    shift: Floats | float = 0.0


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


def side_by_side(work: Callable[[_Item], _Answer], items: Sequence[_Item], X: Floats) -> list[_Answer]:
    """Grow several boosters on X. LightGBM has one number of threads for the process, so large ones take turns."""
    return list(map(work, items)) if X.size >= _FEWEST_CELLS_FOR_THREADS else map_on_threads(work, items)


def _silently(call: Callable[[], _Answer], n_threads: int) -> _Answer:
    """LightGBM keeps its verbosity for each thread, so on the user's it would stay silent for good."""

    def silenced() -> _Answer:
        library().Dataset(np.eye(2), params={"verbose": -1, "num_threads": n_threads}).construct()
        return call()

    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(copy_context().run, silenced).result()
    finally:
        pool.shutdown(wait=False)  # after an interrupt, it stops by itself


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
        self.rows, self.start, self.unit, self._X, self._counted = rows, start, unit, X, counted(rows)
        self.weights = rows.weights / rows.weights[self._counted].mean()
        at = self._counted
        derivatives = predictors.row_derivatives(rows.loss, rows.targets[at], self.weights[at])
        curvatures = derivatives(with_offset(rows, start[at], at))[1]
        self.usual_curvature = float(self.weights[at] @ curvatures.mean(axis=1)) / len(at)
        self._is_large = X.size >= _FEWEST_CELLS_FOR_THREADS
        own = {
            "num_class": rows.n_outputs,
            "seed": rows.seed % 2**31,
            "num_threads": crew_size() if self._is_large else 1,
            # By columns, the sums are the same on any number of threads.
            "force_col_wise" if self._is_large else "force_row_wise": True,
        }
        self.options = {**_FIXED, **own, **options}
        labels = np.zeros(len(self._counted))
        data = library().Dataset(
            X[self._counted], labels, categorical_feature=categories, params=self.options
        )
        self._data, self._wanted = _silently(data.construct, self.options["num_threads"]), 0
        self._whole: _Growth | None = None

    def cross_validate(
        self, folds: Sequence[Split], shifts: Floats, rate: float, most_rounds: int
    ) -> list[Grown]:
        """Grow each fold's trees, up to the round that is best for all folds together.

        A fold's `shifts` take its validation rows out of the start. On few rows, a start or a number of rounds that had
        seen them would win the trees a share by itself.
        """
        growths = [
            _Growth(self, rate, shift, *map(np.sort, fold))
            for fold, shift in zip(folds, shifts, strict=False)
        ]
        step, rounds, patience = growths[0].step, 0, int(_PATIENCE / _STEP)
        mass = sum(self.weights[own].sum() for _, own in folds)
        while True:
            rounds += step * int(_STRETCH / _STEP)
            side_by_side(partial(_Growth.grow, rounds=rounds), growths, self._X)
            count = min(len(each.errors) for each in growths)
            errors = (by_fold := np.array([each.errors[:count] for each in growths])).sum(axis=0)
            before = errors[: max(count - patience, 1)].min()
            least = _LEAST_GAIN * mass * gain_unit(self.rows, before / mass)
            has_stalled = count > patience and before - errors.min() < least
            if has_stalled or rounds >= most_rounds or is_out_of_time():
                break
        best = step * (1 + int(errors.argmin()))
        fair = step * (1 + (errors - by_fold * (len(folds) > 1)).argmin(axis=1))

        def grown(number: int) -> Grown:
            booster, own = growths[number].booster, folds[number][1]
            quiet = {"num_threads": self.options["num_threads"], "verbose": -1}
            added = _silently(
                partial(booster.predict, self._X[own], 0, int(fair[number]), **quiet), quiet["num_threads"]
            )
            outputs = self.start[own] + shifts[number] + self.unit * added.reshape(len(own), -1)
            return Grown(booster, best, outputs, shifts[number])

        return side_by_side(grown, range(len(folds)), self._X)

    def grow_ahead(self, rate: float, rounds: int) -> None:
        """Let idle cores start on the trees of all rows. A later call changes how far they go."""
        is_begun, self._wanted = self._whole is not None, rounds
        whole = self._whole = self._whole or _Growth(self, rate, 0.0, self._counted)

        def step() -> bool:
            whole.grow(min(whole.rounds + _ROUNDS_AHEAD, self._wanted))
            return whole.rounds < self._wanted and not is_out_of_time()

        if not is_begun and not self._is_large:
            in_spare_time(step)

    def train(self, rounds: int, share_in_time: float) -> Grown | None:
        """Finish the trees that `grow_ahead` began. Return None unless there is time for the share that is left."""
        whole, self._wanted = self._whole, 0
        assert whole is not None
        if whole.rounds >= (1 - share_in_time) * rounds:
            whole.grow(rounds)
        return Grown(whole.booster, rounds) if whole.rounds >= rounds else None

    def data_of(self, rows: Ints) -> Any:
        return self._data if rows is self._counted else self._data.subset(self._counted.searchsorted(rows))


class _Growth:
    """One booster, which can be grown further. After each `step` of rounds, it notes any validation rows' error."""

    def __init__(
        self, boosting: Boosting, rate: float, shift: Floats | float, training: Ints, own: Ints | None = None
    ) -> None:
        self.booster: Any = None
        self._lock = Lock()
        self.rounds, self.step, self.errors = 0, max(round(_STEP / rate), 1), list[float]()
        self._boosting, self._rate, self._at = boosting, rate, [training, *([] if own is None else [own])]
        rows, weights = boosting.rows, boosting.weights
        self._starts = [with_offset(rows, boosting.start[at] + shift, at) for at in self._at]
        self._weights = [weights[at, None] for at in self._at]
        self._of_training = predictors.row_derivatives(rows.loss, rows.targets[training], weights[training])
        self._of_own = (
            None if own is None else predictors.row_values(rows.loss, rows.targets[own], weights[own])
        )

    def grow(self, rounds: int) -> None:
        """However late it is, a fold takes one step."""
        with self._lock:
            if self.rounds < rounds:
                _silently(partial(self._grow, rounds), self._boosting.options["num_threads"])

    def _grow(self, rounds: int) -> None:
        if self.booster is None:
            training, *validated = map(self._boosting.data_of, self._at)
            self.booster = library().Booster(self._boosting.options | {"learning_rate": self._rate}, training)
            for data in validated:
                self.booster.add_valid(data, "own")
        while self.rounds < rounds and not (is_out_of_time() and (self.errors or len(self._at) == 1)):
            self.booster.update(fobj=self._derivatives)
            self.rounds += 1
            if len(self._at) > 1 and not self.rounds % self.step:
                self.errors.append(self.booster.eval_valid(self._error)[0][2])

    def _derivatives(self, added: Floats, _: Any) -> tuple[Floats, Floats]:
        start, weights, boosting = self._starts[0], self._weights[0], self._boosting
        outputs, loss = start + boosting.unit * added.reshape(start.shape), boosting.rows.loss
        # A leaf's decay is meant in rows. Only a likelihood's row can count for less, as one of a rare class does.
        per_row = max(boosting.usual_curvature, 1.0) if loss.is_likelihood else boosting.usual_curvature
        gradients, curvatures = self._of_training(outputs)
        gradients, curvatures = gradients / (boosting.unit * per_row), curvatures / per_row
        if not loss.is_likelihood:  # half is shared out evenly, since a quantile's is 0 at most rows
            curvatures = (curvatures + 1) / 2
        return (weights * gradients).reshape(added.shape), (weights * curvatures).reshape(added.shape)

    def _error(self, added: Floats, _: Any) -> tuple[str, float, bool]:
        assert self._of_own is not None
        losses = self._of_own(self._starts[1] + self._boosting.unit * added.reshape(self._starts[1].shape))
        return "error", float(self._weights[1][:, 0] @ losses), False
