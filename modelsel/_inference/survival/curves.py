"""Survival curves for new rows."""

import numpy as np

from modelsel._interfaces.arrays import Floats, Matrix, as_floats
from modelsel._interfaces.errors import InputError, counted, warn
from modelsel._prediction.predictor import Predictor


def as_times(times: object) -> Floats:
    """Give a row of times for all rows, or one for each."""
    checked = np.atleast_2d(as_floats(np.atleast_1d(times), "times"))  # type: ignore[call-overload]
    if checked.ndim > 2 or not checked.size or (checked < 0).any():
        raise InputError(
            "times must be numbers of 0 or more: a list of them, or one such list for each row of X."
        )
    return checked


def survival(predictor: Predictor, times: Floats, values: Matrix) -> Floats:
    baseline, design, n_rows = predictor.baseline, predictor.design, values.shape[0]
    assert baseline is not None
    if len(times) not in (1, n_rows):
        raise InputError(
            f"times has {len(times):,} rows, but X has {n_rows:,}. For the same times in all rows, pass a list."
        )
    strata = np.zeros(n_rows, np.intp) if (found := design.strata(values)) is None else found
    if (is_unknown := (strata < 0) | (strata >= len(baseline.ends))).all():
        raise InputError(
            "A survival curve needs its stratum's baseline. Give X the columns of strata(), with known levels."
        )
    if is_unknown.any():
        warn(
            f"The stratum of {counted(int(is_unknown.sum()), 'row')} is empty or new, so it counts as the largest."
        )
        strata = np.where(is_unknown, np.diff(baseline.starts).argmax(), strata)
    if (is_beyond := times.max(axis=1) > baseline.ends[strata]).any():
        warn(
            f"No training row{' of its stratum' * (found is not None)} was followed beyond the time "
            f"{baseline.ends[strata][is_beyond].min():g}. From there on a curve stays level, so it is too high."
        )
    return baseline.survival(predictor.predict(values), strata, times)
