"""A covariance as JSON: the upper triangle of its inverse, row by row. No factorization is saved."""

import numpy as np
from scipy.sparse import csr_array, tril

from modelsel._inference.freedom import Freedom
from modelsel._inference.uncertainty import Uncertainty
from modelsel._linalg.covariance import Covariance
from modelsel._saving.arrays import Json, floats, whole_numbers
from modelsel._saving.records import read_record, write_record
from modelsel._saving.values import read_value, write_value


def write_uncertainty(uncertainty: Uncertainty) -> Json:
    spread = {"scale": uncertainty.scale, "residual_df": write_value(uncertainty.residual_df)}
    spread["freedom"] = uncertainty.freedom and write_record(uncertainty.freedom)
    return {**spread, **write_covariance(uncertainty.covariance)}


def read_uncertainty(written: Json) -> Uncertainty:
    freedom = written.get("freedom") and read_record(written["freedom"], Freedom)
    covariance, scale = read_covariance(written), float(written["scale"])
    uncertainty = Uncertainty(covariance, scale, float(read_value(written["residual_df"])), freedom)
    if freedom:
        freedom.of(np.ones((1, covariance.n_weights)), np.ones(1))  # it raises if the shapes do not match
    return uncertainty


def write_covariance(covariance: Covariance) -> Json:
    triangle = covariance.triangle
    return {
        "outputs": covariance.n_outputs,
        "crossed": covariance.is_crossed,
        "centre": covariance.centre.tolist(),
        "starts": triangle.indptr.tolist(),
        "columns": triangle.indices.tolist(),
        "precisions": triangle.data.tolist(),
    }


def read_covariance(written: Json) -> Covariance:
    starts, columns, outputs = (
        whole_numbers(each, "the indices of a covariance")
        for each in (written["starts"], written["columns"], [written["outputs"]])
    )
    centre, precisions = floats(written["centre"]), floats(written["precisions"])
    n_outputs, size = int(outputs[0]), len(starts) - 1
    if n_outputs < 1 or centre.ndim != 1 or size - len(centre) * n_outputs not in (0, n_outputs):
        raise ValueError("a covariance does not have a row for each weight")
    if (np.diff(starts) < 0).any() or starts[-1] != len(columns):
        raise ValueError("the rows of a covariance do not divide its entries")
    triangle = csr_array((precisions, columns, starts), shape=(size, size))
    triangle.check_format()  # SciPy's products trust the indices
    if not triangle.has_canonical_format or tril(triangle, -1).nnz:
        raise ValueError("the entries of a covariance are not those of an upper triangle, in order")
    return Covariance(triangle, centre, n_outputs, bool(written.get("crossed")))
