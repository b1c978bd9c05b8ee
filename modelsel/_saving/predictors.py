"""All that predictions need, as JSON. Fields are spelt out, so that renaming one in the code breaks no file."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array

from modelsel._estimators.features import Components, Cosines, Effects, Feature, Ranks, RankScaled
from modelsel._estimators.predictor import Extrapolation, Member, Predictor
from modelsel._interfaces.arrays import Floats
from modelsel._saving.encodings import Json, read_encoding, write_encoding
from modelsel._saving.values import read_value, write_value


def write_predictor(predictor: Predictor) -> Json:
    outside = predictor.extrapolation
    features = list(dict.fromkeys(feature for member in predictor.members for feature in member.features))
    return {
        **write_encoding(predictor.encoding),
        "loss": write_value(predictor.loss),
        "outputs": predictor.n_outputs,
        "features": [_write_feature(feature) for feature in features],
        "members": [_write_member(member, features) for member in predictor.members],
        "outside": outside
        and {**_write_member(outside.member, features), "error": outside.error, "margin": outside.margin},
    }


def read_predictor(written: Json) -> Predictor:
    features = [_read_feature(feature) for feature in written["features"]]
    outside = written["outside"]
    return Predictor(
        read_encoding(written),
        read_value(written["loss"]),
        tuple(_read_member(member, features) for member in written["members"]),
        written["outputs"],
        outside and Extrapolation(_read_member(outside, features), outside["error"], outside["margin"]),
    )


def floats(written: Any) -> Floats:
    return np.array(written, dtype=np.float64)


def _write_feature(feature: Feature) -> Json:
    if isinstance(feature, Effects):
        matrix = feature.matrix
        sums = {
            "starts": matrix.indptr.tolist(),
            "columns": matrix.indices.tolist(),
            "factors": matrix.data.tolist(),
        }
        return {"kind": "effects", "inputs": matrix.shape[0], **sums}
    if isinstance(feature, Components):
        return {"kind": "components", "centre": feature.centre.tolist(), "axes": feature.axes.tolist()}
    ranks = feature.ranks
    lines = {"columns": ranks.columns.tolist(), "knots": ranks.knots.tolist(), "ranks": ranks.levels.tolist()}
    if isinstance(feature, Cosines):
        return {"kind": "waves", "count": feature.count, **lines}
    return {"kind": "tamed", **lines}


def _read_feature(written: Json) -> Feature:
    if written["kind"] == "effects":
        sums = (floats(written["factors"]), written["columns"], written["starts"])
        matrix = csc_array(sums, shape=(written["inputs"], len(written["starts"]) - 1))
        matrix.check_format()  # SciPy's products trust the indices
        return Effects(matrix)
    if written["kind"] == "components":
        return Components(floats(written["centre"]), floats(written["axes"]))
    ranks = Ranks(np.array(written["columns"], np.intp), floats(written["knots"]), floats(written["ranks"]))
    return Cosines(ranks, written["count"]) if written["kind"] == "waves" else RankScaled(ranks)


def _write_member(member: Member, features: list[Feature]) -> Json:
    return {
        "name": member.name,
        "share": member.share,
        "model": write_value(member.model),
        "features": [features.index(feature) for feature in member.features],
        "scale": member.scale,
        "ceiling": member.ceiling,
        "weights": member.weights.tolist(),
        "pruned": np.flatnonzero(~member.mask).tolist(),
    }


def _read_member(written: Json, features: list[Feature]) -> Member:
    weights = floats(written["weights"])
    return Member(
        name=written["name"],
        share=written["share"],
        model=read_value(written["model"]),
        features=tuple(features[index] for index in written["features"]),
        scale=written["scale"],
        ceiling=written["ceiling"],
        weights=weights,
        mask=~np.isin(np.arange(len(weights)), written["pruned"]),
    )
