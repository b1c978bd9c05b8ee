"""The kernel model. SciPy is slow to import and only training needs it, so the methods that use it import it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from modelsel._interfaces.arrays import (
    Floats,
    Ints,
    Matrix,
    as_count,
    as_floats,
    read_only,
    refuse_where,
    true_or_false,
)
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.layout import Layout
from modelsel._linalg.columns import row_slices
from modelsel._models.inducing_points import inducing_points
from modelsel._models.linear_pass import SumOfFeatures
from modelsel._models.matern import matern, right_factor, with_log_scale_gradient
from modelsel._runtime.deadline import check_time
from modelsel._runtime.threads import map_in_place_of_blas

# What is added to the diagonal of the inducing points' kernel. Saved weights rely on both.
_JITTER = 1e-8
_JITTER_PER_SQUARE = 1e-13  # for the rounding of distances between points that lie far out

_ALIKE = attrs.cmp_using(eq=np.array_equal, require_same_type=False)
_ARRAY_FIELD: dict[str, Any] = {"kw_only": True, "eq": _ALIKE, "hash": False, "repr": False}
_CELLS_AT_ONCE = 90_000  # of the kernel, which then stays in the processor's cache
_ROWS_AT_ONCE, _STRIP = 2048, 128
_FEWEST_ROWS = 64  # in a block, for its products to be quick


def _as_scales(values: Any) -> Any:
    return None if values is None else read_only(as_floats(values, "length_scales").copy())


def _as_points(values: Any) -> Any:
    return None if values is None else read_only(as_floats(values, "points").copy())


def _numbers(values: Any) -> Any:
    return None if values is None else read_only(np.array(values, dtype=np.intp))


@attrs.frozen(slots=False)
class Kernel(SumOfFeatures):
    """A Matern 5/2 kernel with a length scale for each input. The length scales are the last entries of kappa.

    A long scale makes the outputs change slowly along that input, so tuning finds which inputs matter. Under
    `WeightDecay` the model comes close to the mean of a Gaussian process, and with `points=X` it is that mean.
    Its noise variance, over the kernel's, is the decay times the number of training rows.

    Parameters
    ----------
    n_points : int, default 500
        The most inducing points. The model has a weight for each, and training takes their number squared.
    bias : bool, default True
        Whether the model has an intercept. It is never penalized.
    length_scales : float or array-like of shape (inputs,), optional
        Where tuning starts. By default each is the input's standard deviation, times the root of their number.
    points : array-like of shape (points, columns), optional
        The inducing points, which a saved model holds. By default each is a random mixture of eight neighbouring
        rows of X, plus noise, and there are at most two for each row.
    inputs : array-like of int, of shape (columns,), optional
        For each column, the number of its length scale. By default the columns of an input group, such as
        the levels of a category, share one.

    Examples
    --------
    Only the first of two columns matters:

    >>> import numpy as np
    >>> import modelsel as ms
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, (100, 2))
    >>> result = ms.select(ms.Problem(X, np.sin(4 * X[:, 0]) + rng.normal(0, 0.1, 100), ms.Kernel()), "auto")
    >>> result.kappa_names
    ('shared', 'length scale 0', 'length scale 1')
    >>> bool(result.kappa[2] > 10 * result.kappa[1])
    True
    """

    n_points: int = attrs.field(default=500)
    bias: bool = attrs.field(default=True, validator=true_or_false, kw_only=True)
    length_scales: Any = attrs.field(default=None, converter=_as_scales, **_ARRAY_FIELD)
    points: Any = attrs.field(default=None, converter=_as_points, **_ARRAY_FIELD)
    inputs: Any = attrs.field(default=None, converter=_numbers, **_ARRAY_FIELD)

    def __attrs_post_init__(self) -> None:
        as_count(self.n_points, "n_points", 1)
        if self.length_scales is not None:
            scales = np.ravel(self.length_scales)
            refuse_where(scales <= 0, scales, "length_scales must be above 0", axis="entry")
        if self.points is not None and (self.points.ndim != 2 or not len(self.points)):
            raise InputError(
                f"points must be a table with a row for each, but its shape is {self.points.shape}."
            )

    def for_rows(self, X: Matrix, input_groups: Ints, rng: np.random.Generator) -> Kernel:
        inputs = input_groups if self.inputs is None else self.inputs
        if inputs.shape != X.shape[1:] or inputs.min(initial=0) < 0:
            raise InputError(f"inputs must give each of the {X.shape[1]} columns of X a number of 0 or more.")
        variances = np.bincount(inputs, X.var(axis=0) * (np.ptp(X, axis=0) > 0))
        scales = self.length_scales
        if scales is None:
            scales = np.sqrt(np.where(variances > 0, variances, 1) * len(variances))
        if scales.shape not in ((), variances.shape):
            raise InputError(
                f"length_scales must be one number or {len(variances)}, but its shape is {scales.shape}."
            )
        scales = np.broadcast_to(scales, variances.shape)
        points = (
            inducing_points(X, scales[inputs], self.n_points, rng) if self.points is None else self.points
        )
        if points.shape[1] != X.shape[1]:
            raise InputError(f"points has {points.shape[1]} columns, but X has {X.shape[1]}.")
        return attrs.evolve(self, length_scales=scales, points=points, inputs=inputs)

    def hyperparameters(self) -> Mapping[str, float]:
        scales = () if self.length_scales is None else np.ravel(self.length_scales)
        return {f"length scale {number}": float(scale) for number, scale in enumerate(scales)}

    def with_hyperparameters(self, values: Floats) -> Kernel:
        return attrs.evolve(self, length_scales=values)

    def design_matrix(self, X: Matrix) -> Floats:
        """The kernel with each inducing point, whitened so that a plain decay is the Gaussian process's prior."""
        factor, whitening = self._points_factor, self._whitening
        features = np.empty((len(X), len(whitening)))

        def fill(rows: slice) -> None:
            kernel = matern(self._scaled(X[rows]), factor)
            # SciPy's triangular product would hold Python's lock, so the zeros are skipped in strips.
            for start in range(0, len(whitening), _STRIP):
                strip = slice(start, end := start + _STRIP)
                np.matmul(kernel[:, :end], whitening[strip, :end].T, out=features[rows, strip])

        list(
            map_in_place_of_blas(
                fill, [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(X), _ROWS_AT_ONCE)]
            )
        )
        return features

    def design_gradient(self, X: Matrix, cotangent: Floats) -> Floats:
        from scipy.linalg import blas

        points, whitening = self._scaled_points, self._whitening
        by_column, products = np.zeros(X.shape[1]), np.zeros_like(whitening)
        for rows in row_slices(len(X), len(points), fewest=len(points)):
            check_time()
            by_kernel = blas.dtrmm(1.0, whitening, cotangent[rows].T, lower=1, trans_a=1).T
            kernel, gradient = with_log_scale_gradient(self._scaled(X[rows]), points, by_kernel)
            by_column += gradient
            products += cotangent[rows].T @ kernel
        # The whitening follows the scales too, as the inverse of a Cholesky factor does (Murray, 2016).
        lower = np.tril(blas.dtrmm(1.0, whitening, products, side=1, lower=1, trans_a=1))
        np.einsum("ii->i", lower)[:] /= 2
        half = blas.dtrmm(1.0, whitening, lower, side=1, lower=1)
        by_kernel = blas.dtrmm(1.0, whitening, half, lower=1, trans_a=1)
        by_column -= with_log_scale_gradient(points, points, by_kernel)[1]
        return np.asarray(np.bincount(self.inputs, by_column, len(self.length_scales)) / self.length_scales)

    def layout(self, n_inputs: int, n_outputs: int) -> Layout:
        n_points = self.n_points if self.points is None else len(self.points)
        is_bias = np.repeat(np.arange(n_points + self.bias) == n_points, n_outputs)
        none = np.full(len(is_bias), -1)
        return Layout(layer=none + 1, input=none, unit=none, source=none, is_bias=is_bias)

    def initial_weights(self, X: Floats, n_outputs: int, rng: np.random.Generator) -> Floats:
        return np.zeros(len(self.layout(X.shape[1], n_outputs).layer))

    def outputs(self, weights: Floats, X: Floats) -> Floats:
        factor, by_feature = self._points_factor, weights.reshape(len(self.points) + self.bias, -1)
        by_point = self._unwhitened(by_feature[: len(self.points)])
        outputs = np.empty((len(X), by_point.shape[1]))
        count = max(_CELLS_AT_ONCE // len(self.points), _FEWEST_ROWS)
        for rows in (slice(at, at + count) for at in range(0, len(X), count)):
            outputs[rows] = matern(self._scaled(X[rows]), factor) @ by_point
        return outputs + by_feature[-1] if self.bias else outputs

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, which is far larger than the rest."""
        cached = {name for name, value in vars(Kernel).items() if isinstance(value, cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}

    def _scaled(self, X: Floats) -> Floats:
        """Divide by the length scales, and centre too, since distances come from differences of squares."""
        if self.points is None or self.inputs is None or self.length_scales is None:
            raise InputError("This Kernel has seen no rows. Use the `model` of a Problem, or call for_rows.")
        scaled: Floats = X - self._centre
        scaled *= 1 / self.length_scales[self.inputs]
        return scaled

    def _unwhitened(self, weights: Floats) -> Floats:
        """Return the weights of the kernel's own columns, `L^-T weights`. The latest are kept for the next call."""
        key = weights.tobytes()
        if (solved := self._latest.get(key)) is None:
            upper, solved = self._cholesky.T, weights.astype(np.float64)
            for at in reversed(range(0, len(upper), _FEWEST_ROWS)):  # NumPy has no triangular solver
                own, later = slice(at, at + _FEWEST_ROWS), slice(at + _FEWEST_ROWS, None)
                solved[own] = np.linalg.solve(
                    upper[own, own], solved[own] - upper[own, later] @ solved[later]
                )
            self._latest.clear()
            self._latest[key] = solved
        return solved

    @cached_property
    def _latest(self) -> dict[bytes, Floats]:
        return {}

    @cached_property
    def _centre(self) -> Floats:
        return np.asarray(self.points.mean(axis=0))

    @cached_property
    def _scaled_points(self) -> Floats:
        return self._scaled(self.points)

    @cached_property
    def _points_factor(self) -> Floats:
        return right_factor(self._scaled_points)

    @cached_property
    def _cholesky(self) -> Floats:
        """L, the lower Cholesky factor of the inducing points' kernel."""
        points = self._scaled_points
        kernel = matern(points, self._points_factor)
        np.fill_diagonal(kernel, 1 + _JITTER + _JITTER_PER_SQUARE * np.square(points).sum(axis=1))
        return np.asarray(np.linalg.cholesky(kernel.T, upper=True).T)  # in the order that BLAS reads

    @cached_property
    def _whitening(self) -> Floats:
        """The inverse of L."""
        from scipy.linalg import lapack

        return np.asarray(lapack.dtrtri(self._cholesky, lower=1)[0])
