"""Earlier versions of the saved format, rewritten as the present one."""

from modelsel._saving.encodings import Json


def migrated(model: Json, version: int) -> Json:
    """The `model` of a file of that version. It is left unchanged, since its checksum is still to be checked."""
    for step in _STEPS[version - 1 :]:
        model = step(model)
    return model


def _from_version_1(model: Json) -> Json:
    """It had only numbers and categories, and listed each member's features as one chain."""
    predictor, features, chains = model["predictor"], list[Json](), []
    for chain in predictor["features"]:
        chains.append(list(range(len(features), len(features) + len(chain))))
        features += chain

    def member(written: Json) -> Json:
        return written | {"features": [] if written["features"] is None else chains[written["features"]]}

    def column(written: Json) -> Json:
        if "levels" in written:
            return written | {"kind": "category", "ignores_case": False}
        return written | {"kind": "number", "gaps": 0.0}

    changes = {
        "columns": [column(each) for each in predictor["columns"]],
        "sparse": False,
        "of_matrix": False,
        "features": features,
        "members": [member(each) for each in predictor["members"]],
        "outside": predictor["outside"] and member(predictor["outside"]),
    }
    return model | {"predictor": predictor | changes, "reading": None}


def _from_version_2(model: Json) -> Json:
    """It had no terms, no covariance of the weights and no nested searches."""

    def search(written: Json) -> Json:
        history = [step | {"standard_error": None} for step in written["history"]]
        return written | {"selection_frequency": None, "history": history}

    return model | {"additive": None, "uncertainty": None, "searches": list(map(search, model["searches"]))}


def _from_version_3(model: Json) -> Json:
    """It had no intervals, bases, floors or shares by candidate. The names of a blend's members give the shares."""
    kinds = {"a linear model": "linear", "a curve per column": "additive", "nets": "nets"}
    predictor, plain = model["predictor"], {"base": None, "floor": None}
    members = [each | plain for each in predictor["members"]] if predictor else []
    if predictor:
        outside = predictor["outside"] and predictor["outside"] | plain
        predictor = predictor | {"bases": [], "members": members, "outside": outside}
    shares = {
        kind: sum((each["share"] for each in members if each["name"].startswith(start)), 0.0)
        for start, kind in kinds.items()
    }
    return model | {
        "predictor": predictor,
        "intervals": None,
        "shares": shares if any(shares.values()) else None,
    }


_STEPS = [_from_version_1, _from_version_2, _from_version_3]
