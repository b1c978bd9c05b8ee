"""The features that members read, as JSON. Some are made with the predictor's encoding, which is written apart."""

import numpy as np
from scipy.sparse import csc_array

from modelsel._estimators.blend.candidate import Candidate
from modelsel._estimators.features import (
    Components,
    Cosines,
    Effects,
    Feature,
    Learnt,
    Ranks,
    RankScaled,
    Splines,
    TreeColumns,
    Unskewed,
)
from modelsel._estimators.forest import Forest
from modelsel._interfaces.errors import InputError
from modelsel._saving.arrays import floats, whole_numbers
from modelsel._saving.encodings import Json
from modelsel._saving.forests import read_forest, write_forest
from modelsel._saving.plain import NotPlain, read_plain, write_plain
from modelsel._saving.terms import read_terms, write_terms
from modelsel._saving.values import read_value, write_value
from modelsel._tables.encoding import Encoding


def write_feature(feature: Feature) -> Json:
    match feature:
        case Effects():
            return {"kind": "effects", **_write_effects(feature)}
        case Components():
            return {"kind": "components", "centre": feature.centre.tolist(), "axes": feature.axes.tolist()}
        case Unskewed():
            return {
                "kind": "unskewed",
                "columns": feature.columns.tolist(),
                "powers": feature.powers.tolist(),
                "means": feature.means.tolist(),
                "scales": feature.scales.tolist(),
            }
        case Splines():
            return {"kind": "splines", **write_terms(feature.terms)}
        case TreeColumns():
            return {"kind": "tree columns", "effects": feature.effects and _write_effects(feature.effects)}
        case Forest():
            return {"kind": "forest", **write_forest(feature)}
        case Learnt():
            return {"kind": "learnt", **_write_learnt(feature)}
        case Cosines():
            return {"kind": "waves", "count": feature.count, **_write_ranks(feature.ranks)}
        case RankScaled():
            return {"kind": "tamed", **_write_ranks(feature.ranks)}


def read_feature(written: Json, encoding: Encoding, n_outputs: int) -> Feature:
    match kind := written["kind"]:
        case "effects":
            return _read_effects(written)
        case "components":
            return Components(floats(written["centre"]), floats(written["axes"]))
        case "unskewed":
            columns = whole_numbers(written["columns"], "the columns to unskew")
            return Unskewed(columns, *(floats(written[key]) for key in ("powers", "means", "scales")))
        case "splines":
            return Splines(encoding, read_terms(written))
        case "tree columns":
            return TreeColumns(encoding, written["effects"] and _read_effects(written["effects"]))
        case "forest":
            return read_forest(written, n_outputs)
        case "learnt":
            return _read_learnt(written)
        case "waves":
            return Cosines(_read_ranks(written), written["count"])
        case "tamed":
            return RankScaled(_read_ranks(written))
    raise ValueError(f"{kind!r} is no kind of feature")


def _write_effects(effects: Effects) -> Json:
    matrix = effects.matrix
    return {
        "inputs": matrix.shape[0],
        "starts": matrix.indptr.tolist(),
        "columns": matrix.indices.tolist(),
        "factors": matrix.data.tolist(),
    }


def _read_effects(written: Json) -> Effects:
    sums = (floats(written["factors"]), written["columns"], written["starts"])
    matrix = csc_array(sums, shape=(written["inputs"], len(written["starts"]) - 1))
    matrix.check_format()  # SciPy's products trust the indices
    return Effects(matrix)


def _write_ranks(ranks: Ranks) -> Json:
    return {"columns": ranks.columns.tolist(), "knots": ranks.knots.tolist(), "ranks": ranks.levels.tolist()}


def _read_ranks(written: Json) -> Ranks:
    return Ranks(np.array(written["columns"], np.intp), floats(written["knots"]), floats(written["ranks"]))


def _write_learnt(learnt: Learnt) -> Json:
    try:
        return {
            "candidate": write_value(learnt.candidate),
            "loss": write_value(learnt.loss),
            "data": write_plain(learnt.data),
        }
    except NotPlain as error:
        raise InputError(f"Cannot save what {type(learnt.candidate).__name__}.fit gave: {error}") from None


def _read_learnt(written: Json) -> Learnt:
    candidate = read_value(written["candidate"])
    if not isinstance(candidate, Candidate):
        raise ValueError(f"{candidate!r} is no candidate")
    return Learnt(candidate, read_plain(written["data"]), read_value(written["loss"]))
