"""The rows of a problem, checked."""

from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelsel._data.labels import class_codes
from modelsel._interfaces import capabilities, predictors
from modelsel._interfaces.arrays import (
    MOST_CELLS_TO_COPY,
    Floats,
    Ints,
    Matrix,
    as_array,
    as_floats,
    as_matrix,
    issparse,
    read_only,
    refuse_entry,
    refuse_where,
)
from modelsel._interfaces.errors import InputError, warn
from modelsel._interfaces.loss import Loss
from modelsel._linalg.backend import Backend
from modelsel._linalg.columns import column_means, means_and_variances, square_sums

_LARGEST_VALUE = 1e70  # its fourth power, which a net's Hessian can hold, is still finite


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Dataset:
    """The checked rows. `y` is as given, `targets` as the loss encodes it, and `groups` numbers `group_labels`.

    Attributes:
        offset: With a column per output, and in their units.
        is_offset_in_targets: Whether it has been taken off `targets`, which keeps a squared error's closed forms.
        weight_unit: How many observations a weight of 1 stands for, or None if only the ratios matter.
        weight_scale: What the user's weights were divided by.
        backend: The kind of array that X and y came as.
        is_sample: Whether the arrays hold only a sample of the rows. The methods then answer for all.
    """

    X: Matrix
    y: NDArray[Any]
    targets: Floats
    weights: Floats
    groups: Ints | None
    group_labels: NDArray[Any] | None
    input_groups: Ints
    offset: Floats | None = None
    is_offset_in_targets: bool = False
    weight_unit: float | None = None
    weight_scale: float = 1.0
    backend: Backend = attrs.Factory(Backend)
    is_sample: ClassVar[bool] = False

    @classmethod
    def checked(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        loss: Loss,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        input_groups: ArrayLike | None,
        offset: ArrayLike | None = None,
        absolute_weights: bool = False,
        per_output: bool = False,
    ) -> "Dataset":
        inputs = moderate(as_matrix(X, "X"), "X")
        n_rows, n_columns = inputs.shape
        given, is_subtracted = per_row(y, "y", n_rows, max_dimensions=2), capabilities.is_squared_error(loss)
        warn_of_unlike_indexes(X, y=y, sample_weight=sample_weight, groups=groups, offset=offset)
        weights, backend = row_weights(sample_weight, n_rows), Backend.of(X, y, given.dtype)
        if per_output and is_subtracted and given.dtype.kind == "f" and given.ndim == 2:
            _refuse_gaps(given)
            # Thousands of targets may take much of the memory.
            given = targets = given if given.size > MOST_CELLS_TO_COPY else given.astype(np.float64)
        else:
            targets = loss.targets(given := given.copy())
        moderate(targets, "y")
        shift = (
            None if offset is None else as_offset(offset, (n_rows, predictors.n_outputs(loss, targets)), loss)
        )
        largest = 1.0 if sample_weight is None else float(as_floats(sample_weight, "sample_weight").max())
        return cls(
            X=inputs,
            y=given,
            targets=targets - shift if is_subtracted and shift is not None else targets,
            weights=weights,
            groups=group_codes(groups, n_rows),
            group_labels=None if groups is None else per_row(groups, "groups", n_rows).copy(),
            input_groups=_input_codes(input_groups, n_columns),
            offset=shift,
            is_offset_in_targets=is_subtracted,
            weight_unit=largest if absolute_weights else None,
            weight_scale=largest,
            backend=backend,
        )

    @cached_property
    def rows(self) -> Ints:
        """The positions of the rows that have weight."""
        return np.flatnonzero(self.weights)

    @property
    def output_offset(self) -> Floats | None:
        """What to add to a model's outputs before they are compared with `targets`."""
        return None if self.is_offset_in_targets else self.offset

    @cached_property
    def n_rows(self) -> int:
        return self.count(self.rows)

    @property
    def share_at_hand(self) -> float:
        """The share of the rows that the arrays hold."""
        return len(self.rows) / self.n_rows

    @cached_property
    def total_weight(self) -> float:
        """How many observations the rows stand for."""
        return float(self.n_rows if self.weight_unit is None else self.weight_unit * self.weights.sum())

    @property
    def has_costly_passes(self) -> bool:
        """Whether these rows stand for so many others that reading those outweighs all else."""
        return False

    def count(self, rows: Ints) -> int:
        """Count the rows that these distinct ones stand for."""
        return len(rows)

    def column_moments(self, features: Matrix, centred: bool) -> tuple[Floats, Floats]:
        """Each feature's mean, or 0 unless `centred`, and its mean square about that."""
        weights, rows = self.weights, self.rows
        if centred:
            return means_and_variances(features, weights, rows)
        return np.zeros(features.shape[1]), square_sums(features, rows, weights[rows], None) / weights.sum()

    def mean_target(self) -> Floats:
        return column_means(self.targets, self.weights, self.rows)

    def target_variance(self, offset: Floats | None) -> float:
        """Return the variance of the targets less `offset`, as a mean over the outputs."""
        deviations = self.targets - self.mean_target()
        if offset is not None:
            deviations -= offset - np.average(offset, axis=0, weights=self.weights)
        return float(np.average(np.square(deviations).mean(axis=1), weights=self.weights))

    def without_inputs(self, loss: Loss) -> "Dataset":
        """Rows without columns, on which a constant has the mean loss that it has on these."""
        plain = {field.name: getattr(self, field.name) for field in attrs.fields(Dataset)}
        data = attrs.evolve(Dataset(**plain), X=np.empty((len(self.targets), 0)))
        if not loss.is_categorical or self.offset is not None:
            return data
        # One row can stand for all of its class.
        classes = class_codes(self.y)[1][self.rows]
        _, firsts, codes = np.unique(classes, return_index=True, return_inverse=True)
        masses = np.asarray(np.bincount(codes, self.weights[self.rows]), dtype=np.float64)
        return attrs.evolve(data.take(self.rows[firsts]), weights=masses)

    def take(self, rows: Ints) -> "Dataset":
        """Copy these rows into a data set of their own, in which they stand for no others."""
        return Dataset(
            X=self.X[rows],
            y=self.y[rows],
            targets=self.targets[rows],
            weights=row_weights(self.weights[rows], len(rows)),
            groups=None if self.groups is None else group_codes(self.groups[rows], len(rows)),
            group_labels=None if self.group_labels is None else self.group_labels[rows],
            input_groups=self.input_groups,
            offset=None if self.offset is None else self.offset[rows],
            is_offset_in_targets=self.is_offset_in_targets,
            weight_unit=self.weight_unit and self.weight_unit * float(self.weights[rows].max()),
            weight_scale=self.weight_scale * float(self.weights[rows].max()),
            backend=self.backend,
        )

    def of_outputs(self, outputs: Ints) -> "Dataset":
        """Return a data set that shares X, but has only these targets."""
        targets = self.targets.take(outputs, axis=1)
        offset = None if self.offset is None else self.offset.take(outputs, axis=1)
        y = targets if self.y is self.targets else self.y.reshape(len(targets), -1).take(outputs, axis=1)
        return attrs.evolve(self, y=y, targets=targets, offset=offset)

    def weighing_only(self, rows: Ints) -> "Dataset":
        """Return a data set that shares the arrays, but gives weight only to `rows`."""
        return attrs.evolve(self, weights=self.weights * np.isin(np.arange(len(self.weights)), rows))


def per_row(values: object, name: str, n_rows: int, max_dimensions: int = 1) -> NDArray[Any]:
    array = as_array(values, name)
    if not 1 <= array.ndim <= max_dimensions or 0 in array.shape[1:]:
        raise InputError(f"{name} must have one entry per row of X, but its shape is {array.shape}.")
    if len(array) != n_rows:
        raise InputError(f"X has {n_rows} rows, but {name} has {len(array)}.")
    if array.dtype.kind == "U" and (array == "nan").any():  # NumPy turns NaN in a list of text into text
        return np.asarray(values, dtype=object)
    return array


def _refuse_gaps(y: Floats) -> None:
    for target in np.flatnonzero(~np.isfinite(y.min(axis=0)) | ~np.isfinite(y.max(axis=0))):
        row = np.isfinite(y[:, target]).argmin()
        raise InputError(
            f"Target {target} of y has a gap: row {row} is {y[row, target]}. All targets share their rows, so drop "
            "that target or those rows."
        )


def rows_at(X: Any, rows: Ints) -> Any:
    """Take some rows of a table, an array or a list, and keep its type."""
    if isinstance(X, list):
        return [X[row] for row in rows]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X.take(rows) if hasattr(X, "num_rows") else X[rows]  # Arrow's tables take no index


def as_offset(values: ArrayLike, shape: tuple[int, ...], loss: Loss, name: str = "offset") -> Floats:
    """Check an offset, and broadcast it to the outputs' `shape`. It may be one number, or one for each row."""
    offset = moderate(as_floats(values, name), name)
    if offset.shape not in ((), shape[:1], shape):
        raise InputError(
            f"{name} must have one entry for each of the {shape[0]} rows, or the outputs' shape {shape}, "
            f"but its shape is {offset.shape}."
        )
    columns = offset if offset.ndim == 2 else np.broadcast_to(offset, shape[:1])[:, None]
    return np.broadcast_to(predictors.placed(loss, columns), shape)


def warn_of_unlike_indexes(X: Any, **per_row_values: Any) -> None:
    """Warn if pandas labels are in another order: rows pair by position, so one side may have been sorted alone."""
    named = [(name, each) for name, each in {"X": X, **per_row_values}.items() if hasattr(each, "iloc")]
    for name, values in named[1:]:
        first, reference = named[0]
        if is_reordered(values, reference):
            warn(
                f"The indexes of {first} and {name} have the same labels in another order, but rows are paired by "
                f"position. If the labels are meant, pass {name}.loc[{first}.index]."
            )


def is_reordered(first: Any, second: Any) -> bool:
    """Tell whether both are pandas objects, with the same labels in different orders."""
    if not (hasattr(first, "iloc") and hasattr(second, "iloc")) or first.index.equals(second.index):
        return False
    return bool(first.index.isin(second.index).all() and second.index.isin(first.index).all())


def moderate(table: Matrix, name: str) -> Matrix:
    if table.size and max(float(table.max()), -float(table.min())) > _LARGEST_VALUE:
        rule = f"{name} must stay within {_LARGEST_VALUE:g} in size, or its powers overflow"
        if issparse(table):
            refuse_entry(table, np.abs(table.data) > _LARGEST_VALUE, rule)
        refuse_where(np.abs(table) > _LARGEST_VALUE, table, rule)
    return table


def row_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """The weights, scaled so that the largest is 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_floats(per_row(sample_weight, "sample_weight", n_rows), "sample_weight")
    refuse_where(weights < 0, weights, "sample_weight must be 0 or more")
    if not weights.any():
        raise InputError("sample_weight is zero in every row; at least one weight must be above zero.")
    return np.asarray(weights / weights.max())


def group_codes(groups: ArrayLike | None, n_rows: int) -> Ints | None:
    if groups is None:
        return None
    labels = per_row(groups, "groups", n_rows)
    try:
        refuse_where(labels != labels, labels, "groups must have a label in every row")
        return np.unique(labels, return_inverse=True)[1]
    except TypeError as error:
        raise InputError("groups must have a label in every row, and all labels of one type.") from error


def _input_codes(labels: ArrayLike | None, n_columns: int) -> Ints:
    if labels is None:
        return read_only(np.arange(n_columns, dtype=np.intp))
    given = as_array(labels, "input_groups")
    if given.shape != (n_columns,):
        raise InputError(
            f"input_groups must label all {n_columns} columns of X, but its shape is {given.shape}."
        )
    if given.dtype.kind in "iu" and (given[1:] >= given[:-1]).all():  # as an encoding's many columns are
        return read_only(np.cumsum(np.diff(given, prepend=given[:1]) > 0, dtype=np.intp))
    numbers: dict[object, int] = {}
    return read_only(np.array([numbers.setdefault(label, len(numbers)) for label in given.tolist()], np.intp))
