"""Each band of columns as its principal components, which all targets and folds share.

A decay is the same in every direction of its band, so turning a band changes no fit. Once turned, a band has no more
components than there are rows, and they are orthogonal. So for any decays, the diagonal of the Hessian is exact within
each band, and iteration only has to undo what the bands have in common.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modelsel._interfaces.arrays import Floats, Ints
from modelsel._linalg.backend import Array
from modelsel._linalg.columns import column_means
from modelsel._objective.task import Task
from modelsel._solvers.banded.system import System

_ROUNDING = 10  # times the machine's epsilon
_LARGEST_DECAY, _WIDEST_SPECTRUM = 1e15, 1e22  # their product is finite in single precision
_LEAST_DECAYS = (1e-13, 1e-7)  # of a component's variance, in double and in single precision


class _Block(NamedTuple):
    """Some columns, and what turns the weights of their components into theirs. A vector scales each by itself."""

    columns: Ints
    rotation: Array
    components: Array
    bands: Ints
    variances: Array


class Bands:
    """Components have unit length over the rows, each scaled by the root of its share. They are made on first use."""

    def __init__(self, task: Task) -> None:
        # Only X, the weights and the bands are read, which the tasks that share this have in common.
        self._task, self.backend = task, task.data.backend
        self._systems: dict[bytes, System] = {}

    def system(self, rows: Ints) -> System:
        if (key := rows.tobytes()) not in self._systems:
            data, has_intercept = self._task.data, self._task.has_intercept
            shares = data.weights / data.weights.sum()
            self._systems[key] = System(self.backend, self._components, rows, shares[rows], has_intercept)
        return self._systems[key]

    def decays(self, kappa: Floats, is_single: bool = True) -> Array:
        """Give each target a row of the components' decays, from a column of kappa for each target.

        Without any decay, bands that overlap would have no single solution.
        """
        backend, dtype, unit = (
            self.backend,
            np.float32 if is_single else np.float64,
            self._variances.max(initial=1e-300),
        )
        table = (kappa.T / unit).clip(max=_LARGEST_DECAY).astype(dtype, order="C")
        decays = backend.xp.take(backend.put(table), backend.put(self._numbers), axis=1)
        decays *= backend.put((unit / self._variances).clip(max=_WIDEST_SPECTRUM).astype(dtype))
        decays += _LEAST_DECAYS[backend.is_single]
        return decays

    def sums(self, by_component: Array, n_bands: int) -> Floats:
        """Add up each band's components, and give a column for each target."""
        sums = np.zeros((n_bands, by_component.shape[0]))
        if len(starts := np.flatnonzero(np.diff(self._numbers, prepend=-1))):
            sums[self._numbers[starts]] = np.add.reduceat(self.backend.get(by_component), starts, axis=1).T
        return sums

    @cached_property
    def _numbers(self) -> Ints:
        """The band of each component."""
        return np.concatenate([each.bands for each in self._blocks])

    @cached_property
    def _variances(self) -> Floats:
        """What each component's length was divided by, squared."""
        return np.concatenate([self.backend.get(each.variances) for each in self._blocks]).astype(np.float64)

    def fill_slopes(self, slopes: Floats, solved: Array) -> None:
        """Write the slopes of the columns, from a row of the components' weights for each target."""
        xp = self.backend.xp
        for block, own in self._spans():
            rotation, part = xp.astype(block.rotation, solved.dtype, copy=False), solved[:, own].T
            slopes[block.columns] = self.backend.get(
                rotation @ part if rotation.ndim == 2 else rotation[:, None] * part
            )

    def turned(self, gradients: Floats) -> tuple[Array, Floats]:
        """Split gradients in the slopes into those in the components' weights, and what no component reaches."""
        parts, rest, backend = [], gradients.copy(), self.backend
        for block in self._blocks:
            own, rotation = (
                backend.put(gradients[block.columns].astype(backend.dtype, copy=False)),
                block.rotation,
            )
            parts.append(part := own.T @ rotation if rotation.ndim == 2 else own.T * rotation)
            is_whole = len(block.bands) == len(block.columns)
            rest[block.columns] = 0 if is_whole else backend.get(own - rotation @ (part * block.variances).T)
        return backend.xp.concat(parts, axis=1), rest

    def _spans(self) -> Iterator[tuple[_Block, slice]]:
        end = 0
        for block in self._blocks:
            yield block, slice(end, end := end + len(block.bands))

    @cached_property
    def _components(self) -> Array:
        whole = self.backend.xp.concat([each.components for each in self._blocks], axis=1)
        self._blocks = [each._replace(components=None) for each in self._blocks]
        return whole

    @cached_property
    def _blocks(self) -> list[_Block]:
        task = self._task
        assert task.bands is not None
        centre = column_means(task.features, task.data.weights, task.data.rows) * task.has_intercept
        counted = task.features if task.data.weights.all() else task.features[task.data.rows]
        # Rounding would leave a constant column a little variance, and scaling would then enlarge that.
        varies = np.ptp(counted, axis=0) > 0 if task.has_intercept else counted.any(axis=0)
        is_alone = np.bincount(task.bands, varies)[task.bands] == 1
        sets = [
            np.flatnonzero(varies & (task.bands == each))
            for each in np.unique(task.bands[varies & ~is_alone])
        ]
        return [self._block(np.flatnonzero(varies & is_alone), centre, turns=False)] + [
            self._block(each, centre, turns=True) for each in sets
        ]

    def _block(self, columns: Ints, centre: Floats, turns: bool) -> _Block:
        task, backend, xp = self._task, self.backend, self.backend.xp
        assert task.bands is not None
        roots = np.sqrt(task.data.weights / task.data.weights.sum())[:, None]
        Z = backend.put(
            ((task.features[:, columns] - centre[columns]) * roots).astype(backend.dtype, copy=False)
        )
        if not turns:
            variances = xp.sum(Z * Z, axis=0)
            return _Block(columns, variances**-0.5, Z * variances**-0.5, task.bands[columns], variances)
        least = _ROUNDING * xp.finfo(Z.dtype).eps
        if Z.shape[1] > Z.shape[0]:
            variances, components = xp.linalg.eigh(Z @ Z.T)
            kept = variances > least * variances[-1]
            variances, components = variances[kept], components[:, kept]
            rotation = Z.T @ components / variances
        else:
            components = Z @ (rotation := xp.linalg.eigh(Z.T @ Z)[1])
            variances = xp.sum(components * components, axis=0)  # the smallest eigenvalues have fewer digits
            kept = variances > least**2 * xp.max(variances)
            variances = variances[kept]
            components, rotation = (each[:, kept] * variances**-0.5 for each in (components, rotation))
        return _Block(
            columns, rotation, components, np.full(len(variances), task.bands[columns[0]]), variances
        )
