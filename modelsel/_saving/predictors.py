"""All that predictions need, as JSON. Fields are spelt out, so that renaming one in the code breaks no file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from modelsel._estimators.features import Feature
from modelsel._estimators.predictor import Extrapolation, Member, Predictor
from modelsel._saving.arrays import floats
from modelsel._saving.encodings import Json, read_encoding, write_encoding
from modelsel._saving.features import read_feature, write_feature
from modelsel._saving.values import read_value, write_value

_Listed = TypeVar("_Listed")


def write_predictor(predictor: Predictor) -> Json:
    outside = predictor.extrapolation
    members = [*predictor.members, *([outside.member] if outside else [])]
    bases = list(dict.fromkeys(_bases(members)))
    features = list(dict.fromkeys(feature for member in [*members, *bases] for feature in member.features))
    return {
        **write_encoding(predictor.encoding),
        "loss": write_value(predictor.loss),
        "outputs": predictor.n_outputs,
        "features": [write_feature(feature) for feature in features],
        "bases": [_write_member(base, features, bases) for base in bases],
        "members": [_write_member(member, features, bases) for member in predictor.members],
        "outside": outside
        and {
            **_write_member(outside.member, features, bases),
            "error": outside.error,
            "margin": outside.margin,
        },
    }


def read_predictor(written: Json) -> Predictor:
    encoding, n_outputs, outside = read_encoding(written), int(written["outputs"]), written["outside"]
    features = [read_feature(feature, encoding, n_outputs) for feature in written["features"]]
    bases: list[Member] = []
    for base in written["bases"]:
        bases.append(_read_member(base, features, bases))
    return Predictor(
        encoding,
        read_value(written["loss"]),
        tuple(_read_member(member, features, bases) for member in written["members"]),
        n_outputs,
        outside
        and Extrapolation(_read_member(outside, features, bases), outside["error"], outside["margin"]),
    )


def _bases(members: Iterable[Member]) -> Iterator[Member]:
    """Each comes after its own base."""
    for member in members:
        if member.base:
            yield from _bases([member.base])
            yield member.base


def _write_member(member: Member, features: Sequence[Feature], bases: Sequence[Member]) -> Json:
    return {
        "name": member.name,
        "share": member.share,
        "model": write_value(member.model),
        "features": [features.index(feature) for feature in member.features],
        "scale": member.scale,
        "base": member.base and bases.index(member.base),
        "floor": member.floor,
        "ceiling": member.ceiling,
        "weights": member.weights.tolist(),
        "pruned": np.flatnonzero(~member.mask).tolist(),
    }


def _read_member(written: Json, features: Sequence[Feature], bases: Sequence[Member]) -> Member:
    weights = floats(written["weights"])
    return Member(
        name=written["name"],
        share=written["share"],
        model=read_value(written["model"]),
        features=tuple(_entry(features, position, "feature") for position in written["features"]),
        scale=written["scale"],
        base=None if written["base"] is None else _entry(bases, written["base"], "base"),
        floor=written["floor"],
        ceiling=written["ceiling"],
        weights=weights,
        mask=~np.isin(np.arange(len(weights)), written["pruned"]),
    )


def _entry(entries: Sequence[_Listed], position: int, what: str) -> _Listed:
    if position not in range(len(entries)):
        raise ValueError(f"a member needs the {what} {position!r}, which is not there")
    return entries[int(position)]
