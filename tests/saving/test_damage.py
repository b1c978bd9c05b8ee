"""A file that was edited, and whose checksum was mended, is refused or works."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from saving.samples import answers, inputs

import modelsel as ms
from modelsel._saving.document import VERSION, _checksum

HERE = Path(__file__).parent


def sample(version, kind):
    return json.loads((HERE / f"version-{version}" / f"{kind}.json").read_text())


def mended(document, path):
    checksum = _checksum(json.loads(json.dumps(document["model"]), parse_int=float))
    path.write_text(json.dumps(document | {"checksum": checksum}))
    return path


@pytest.mark.parametrize(
    ("version", "kind", "keys", "value"),
    [
        (4, "blend", ["predictor", "outputs"], 1e9),
        (4, "linear", ["predictor", "outputs"], 1e9),
        (VERSION, "blend", ["predictor", "n_outputs"], 1e9),
        (4, "terms", ["additive", "terms", 0, "inputs", 0], -1),
        (VERSION, "terms", ["predictor", "design", "terms", 0, "factors", 0], {"same_as": -1}),
    ],
)
def test_an_absurd_number_is_refused(version, kind, keys, value, path):
    place = (document := sample(version, kind))["model"]
    for key in keys[:-1]:
        place = place[key]
    place[keys[-1]] = value
    with pytest.raises(ms.InputError, match="is damaged"):
        ms.load(mended(document, path))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind", ["linear", "pruned-net", "kernel", "terms-counts", "trees-orders", "blend-orders"]
)
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_no_edit_of_the_predictor_gives_a_raw_error(kind, path, data):
    place, key = (document := sample(VERSION, kind))["model"], "predictor"
    while isinstance(place[key], dict | list) and place[key]:
        place = place[key]
        key = data.draw(st.sampled_from(sorted(place) if isinstance(place, dict) else range(len(place))))
    place[key] = data.draw(st.sampled_from([-1, 10**9, None, "x", []]))
    X = inputs(
        kind, pd.read_csv(HERE / f"version-{VERSION}" / "rows.csv", keep_default_na=False, na_values=[""])
    )
    try:
        found = answers(ms.load(mended(document, path)), X)
    except ms.ModelselError:
        return
    assert len(found) == len(X)
