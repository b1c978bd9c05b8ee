"""An additive model and the uncertainty of its weights, as JSON. Fields are spelt out, as a predictor's are."""

import numpy as np

from modelsel._estimators.additive.model import AdditiveModel
from modelsel._estimators.uncertainty import Uncertainty
from modelsel._saving.arrays import floats
from modelsel._saving.covariances import read_covariance, write_covariance
from modelsel._saving.encodings import Json
from modelsel._saving.terms import read_terms, write_terms
from modelsel._saving.values import read_value, write_value


def write_additive(model: AdditiveModel) -> Json:
    encoding = write_terms(model.encoding)
    return {
        **encoding,
        "terms": [
            term | {"edf": write_value(edf)} for term, edf in zip(encoding["terms"], model.edf, strict=True)
        ],
        "loss": write_value(model.loss),
        "dispersion": write_value(model.dispersion),
        "kappa": model.kappa.tolist(),
        "weights": model.weights.tolist(),
        "pruned": np.flatnonzero(~model.mask).tolist(),
    }


def read_additive(written: Json) -> AdditiveModel:
    weights = floats(written["weights"])
    return AdditiveModel(
        encoding=read_terms(written),
        loss=read_value(written["loss"]),
        weights=weights,
        mask=~np.isin(np.arange(len(weights)), written["pruned"]),
        kappa=floats(written["kappa"]),
        edf=floats([read_value(term["edf"]) for term in written["terms"]]),
        dispersion=read_value(written["dispersion"]),
    )


def write_uncertainty(uncertainty: Uncertainty) -> Json:
    spread = {"scale": uncertainty.scale, "residual_df": write_value(uncertainty.residual_df)}
    return {**spread, **write_covariance(uncertainty.covariance)}


def read_uncertainty(written: Json) -> Uncertainty:
    return Uncertainty(read_covariance(written), written["scale"], read_value(written["residual_df"]))
