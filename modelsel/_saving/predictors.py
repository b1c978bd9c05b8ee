"""All that predictions need, as JSON. Fields are spelt out, so that renaming one in the code breaks no file."""

from typing import Any

import numpy as np

from modelsel._estimators.features import Components, Cosines, Feature, Ranks, RankScaled
from modelsel._estimators.predictor import Extrapolation, Member, Predictor
from modelsel._interfaces.arrays import Floats
from modelsel._saving.values import read_value, write_value
from modelsel._tables.columns import Category, Column, Number
from modelsel._tables.encoding import Encoding

Json = dict[str, Any]


def write_predictor(predictor: Predictor) -> Json:
    outside = predictor.extrapolation
    features = list(dict.fromkeys(member.features for member in predictor.members if member.features))
    return {
        "columns": [_write_column(column) for column in predictor.encoding.columns],
        "centred": predictor.encoding.centred,
        "loss": write_value(predictor.loss),
        "outputs": predictor.n_outputs,
        "features": [[_write_feature(feature) for feature in chain] for chain in features],
        "members": [_write_member(member, features) for member in predictor.members],
        "outside": outside
        and {**_write_member(outside.member, features), "error": outside.error, "margin": outside.margin},
    }


def read_predictor(written: Json) -> Predictor:
    features = [tuple(map(_read_feature, chain)) for chain in written["features"]]
    outside = written["outside"]
    return Predictor(
        Encoding(tuple(map(_read_column, written["columns"])), written["centred"]),
        read_value(written["loss"]),
        tuple(_read_member(member, features) for member in written["members"]),
        written["outputs"],
        outside and Extrapolation(_read_member(outside, features), outside["error"], outside["margin"]),
    )


def floats(written: Any) -> Floats:
    return np.array(written, dtype=np.float64)


def _write_column(column: Column) -> Json:
    if isinstance(column, Category):
        return {"name": column.name, "levels": column.levels, "shares": column.shares}
    return {
        "name": column.name,
        "mean": column.mean,
        "scale": column.scale,
        "range": [column.low, column.high],
    }


def _read_column(written: Json) -> Column:
    if "levels" in written:
        return Category(written["name"], tuple(written["levels"]), tuple(written["shares"]))
    return Number(written["name"], written["mean"], written["scale"], *written["range"])


def _write_feature(feature: Feature) -> Json:
    if isinstance(feature, Components):
        return {"kind": "components", "centre": feature.centre.tolist(), "axes": feature.axes.tolist()}
    ranks = feature.ranks
    lines = {"columns": ranks.columns.tolist(), "knots": ranks.knots.tolist(), "ranks": ranks.levels.tolist()}
    if isinstance(feature, Cosines):
        return {"kind": "waves", "count": feature.count, **lines}
    return {"kind": "tamed", **lines}


def _read_feature(written: Json) -> Feature:
    if written["kind"] == "components":
        return Components(floats(written["centre"]), floats(written["axes"]))
    ranks = Ranks(np.array(written["columns"], np.intp), floats(written["knots"]), floats(written["ranks"]))
    return Cosines(ranks, written["count"]) if written["kind"] == "waves" else RankScaled(ranks)


def _write_member(member: Member, features: list[tuple[Feature, ...]]) -> Json:
    return {
        "name": member.name,
        "share": member.share,
        "model": write_value(member.model),
        "features": features.index(member.features) if member.features else None,
        "scale": member.scale,
        "ceiling": member.ceiling,
        "weights": member.weights.tolist(),
        "pruned": np.flatnonzero(~member.mask).tolist(),
    }


def _read_member(written: Json, features: list[tuple[Feature, ...]]) -> Member:
    weights = floats(written["weights"])
    return Member(
        name=written["name"],
        share=written["share"],
        model=read_value(written["model"]),
        features=() if written["features"] is None else features[written["features"]],
        scale=written["scale"],
        ceiling=written["ceiling"],
        weights=weights,
        mask=~np.isin(np.arange(len(weights)), written["pruned"]),
    )
