"""Earlier versions of the saved format, rewritten as the present one."""

import re
from typing import Any

from modelsel._saving import retired  # noqa: F401  (it defines the features that old files have)
from modelsel._saving.arrays import Json


def migrated(model: Json, version: int) -> Json:
    """Rewrite the `model` of a file of that version."""
    for step in _STEPS[version - 1 :]:
        model = step(model)
    return model


def _from_version_1(model: Json) -> Json:
    """Version 1 had only numbers and categories, and listed each member's features as one chain."""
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
    """Version 2 had no terms, no covariance of the weights and no nested searches."""

    def search(written: Json) -> Json:
        history = [step | {"standard_error": None} for step in written["history"]]
        return written | {"selection_frequency": None, "history": history}

    return model | {"additive": None, "uncertainty": None, "searches": list(map(search, model["searches"]))}


def _from_version_3(model: Json) -> Json:
    """Version 3 had no intervals, bases, floors or shares by candidate. The members' names give the shares."""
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


def _from_version_4(model: Json) -> Json:
    """Version 4 had one form for a model with terms and another for the rest, and its lists held what was shared."""
    additive, intervals = model["additive"], model["intervals"]
    if additive:
        design = _terms(additive)
        linear = {"kind": "model", "name": "linear", "options": {}, "package": "modelsel"}
        plain = {"model": linear, "features": [design], "scale": 1, "share": 1, "name": ""}
        members = [additive | plain | dict.fromkeys(["base", "floor", "ceiling"])]
        n_outputs = len(additive["weights"]) // _rows_of(design)
        predictor = {"design": design, "members": members, "n_outputs": n_outputs, "extrapolation": None}
    else:
        predictor = _predictor(model["predictor"])

    def noise(written: Json) -> Json:
        curves = [
            each | {"column": _plain_column(each, additive)} if additive else each
            for each in written["curves"]
        ]
        quantiles = written | {"values": written["quantiles"]}
        return {
            "scale": written | {"kind": written["scale"]},
            "spread": {"curves": curves},
            "quantiles": quantiles,
        }

    if intervals:
        within = intervals["within_groups"] and noise(intervals["within_groups"])
        intervals = intervals | {
            "noises": [noise(each) for each in intervals["outputs"]],
            "within_groups": within,
        }
    return model | {
        "predictor": predictor | {"loss": (additive or model["predictor"])["loss"]},
        "has_coefficients": bool(additive) or model["has_coefficients"],
        "edf": additive and [term["edf"] for term in additive["terms"]],
        "dispersion": additive and additive["dispersion"],
        "intervals": intervals,
        "findings": None,
        "proportionality": None,
        "band_shares": None,
        "settings": _with_levels_in_by(model["settings"], design["terms"]) if additive else model["settings"],
    }


def _with_levels_in_by(settings: Json, terms: list[Json]) -> Json:
    """Version 4 took a number in a curve's `by` as levels. A new fit with its settings must still do that."""
    if not isinstance(text := settings.get("terms"), str):
        return settings
    for term in (term for term in terms if term["kind"] == "smooth" and term["by"]):
        if all(level is None or re.fullmatch(r"[-+.\de]+", level) for level in term["by"]["levels"]):
            text = text.replace(
                term["text"], re.sub(r"(\bby\s*=\s*)(`(?:[^`]|``)+`|[\w.]+)", r"\1factor(\2)", term["text"])
            )
    return settings | {"terms": text}


def _predictor(written: Json) -> Json:
    kind, outside = "sparse encoding" if written["of_matrix"] else "encoding", written["outside"]
    design = written | {"kind": kind, "columns": [_column(each) for each in written["columns"]], "terms": []}

    def steps(feature: Json) -> list[Json]:
        if feature["kind"] == "splines":
            return [{"kind": "recoded", "encoding": design, "terms": (terms := _terms(feature))}, terms]
        effects = feature.get("effects") and feature["effects"] | {"kind": "effects"}
        return [feature | {"encoding": design, "effects": effects}]

    features, bases = [steps(each) for each in written["features"]], list[Json]()

    def member(old: Json) -> Json:
        chain = [step for position in old["features"] for step in _entry(features, position, "feature")]
        reads_values = chain and chain[0]["kind"] in ("recoded", "tree columns")
        base = None if old["base"] is None else _entry(bases, old["base"], "base")
        return old | {"features": chain if reads_values else [design, *chain], "base": base}

    bases.extend(member(each) for each in written["bases"])
    return {
        "design": design,
        "members": [member(each) for each in written["members"]],
        "n_outputs": written["outputs"],
        "extrapolation": outside and outside | {"encoding": design, "member": member(outside)},
    }


def _column(written: Json) -> Json:
    return written | dict(zip(("low", "high"), written.get("range", ()), strict=False))


def _terms(written: Json) -> Json:
    columns = [_column(each) for each in written["columns"]]

    def term(old: Json) -> Json:
        inputs = [_entry(columns, position, "column") for position in old["inputs"]]
        numbers, levels = ([each for each in inputs if ("levels" in each) == flag] for flag in (False, True))
        number, level = next(iter(numbers), None), next(iter(levels), None)
        roles = {
            "factors": inputs,
            "measures": numbers,
            "by": level,
            "group": {"categories": [level]},
            "slope": number,
            "column": number,
        }
        is_exposure = old["kind"] == "exposure"
        return old | roles | {"kind": "offset" if is_exposure else old["kind"], "is_exposure": is_exposure}

    own = columns[: int(written["table_columns"])]
    return {"kind": "terms", "columns": own, "terms": [term(each) for each in written["terms"]]}


def _rows_of(design: Json) -> int:
    """Count the columns of the terms' matrix, and one for the bias."""
    count = 1
    for term in design["terms"]:
        n_levels = len(term["by"]["levels"]) if term["by"] else 1
        widths = {"plain": len(term.get("cells", ())), "smooth": n_levels * len(term.get("products", ()))}
        count += (widths | {"random": n_levels, "missing": 1, "offset": 0})[term["kind"]]
    return count


def _plain_column(curve: Json, additive: Json) -> int | None:
    """Find the column of `Design.plain` for a curve that read a column by its name, and perhaps one of its levels."""
    if curve["column"] is None:
        return None
    start = 0
    for position in dict.fromkeys(int(each) for term in additive["terms"] for each in term["inputs"]):
        column = additive["columns"][position]
        if column["name"] == curve["column"] and ("levels" in column) == (curve["level"] is not None):
            return start + int(curve["level"] or 0)
        start += len(column.get("levels", [None]))
    raise ValueError(f"its intervals read {curve['column']!r}, which no term does")


def _entry(entries: list[Any], position: int, what: str) -> Any:
    if position not in range(len(entries)):
        raise ValueError(f"it needs the {what} {position!r}, which is not there")
    return entries[int(position)]


_STEPS = [_from_version_1, _from_version_2, _from_version_3, _from_version_4]
