"""A covariance as JSON: the upper triangle of its inverse, row by row. No factorization is saved."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, tril

from modelsel._interfaces.arrays import Ints
from modelsel._linalg.covariance import Covariance
from modelsel._saving.encodings import Json


def write_covariance(covariance: Covariance) -> Json:
    triangle = covariance.triangle
    return {
        "outputs": covariance.n_outputs,
        "centre": covariance.centre.tolist(),
        "starts": triangle.indptr.tolist(),
        "columns": triangle.indices.tolist(),
        "precisions": triangle.data.tolist(),
    }


def read_covariance(written: Json) -> Covariance:
    starts, columns = _whole_numbers(written["starts"]), _whole_numbers(written["columns"])
    centre, precisions = (np.array(written[key], dtype=np.float64) for key in ("centre", "precisions"))
    (n_outputs,), size = _whole_numbers([written["outputs"]]).tolist(), len(starts) - 1
    if n_outputs < 1 or centre.ndim != 1 or size - len(centre) * n_outputs not in (0, n_outputs):
        raise ValueError("a covariance does not have a row for each weight")
    if (np.diff(starts) < 0).any() or starts[-1] != len(columns):
        raise ValueError("the rows of a covariance do not divide its entries")
    triangle = csr_array((precisions, columns, starts), shape=(size, size))
    triangle.check_format()  # SciPy's products trust the indices
    if not triangle.has_canonical_format or tril(triangle, -1).nnz:
        raise ValueError("the entries of a covariance are not those of an upper triangle, in order")
    return Covariance(triangle, centre, n_outputs)


def _whole_numbers(written: Any) -> Ints:
    numbers = np.array(written, dtype=np.float64)  # a tool may have written 1 as 1.0
    if numbers.ndim != 1 or not ((np.abs(numbers) < 2**53) & (numbers == numbers.round())).all():
        raise ValueError("the indices of a covariance are not whole numbers")
    return numbers.astype(np.intp)
