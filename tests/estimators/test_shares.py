"""The setting `candidates`, and the shares of a blend."""

import json
from pathlib import Path

import numpy as np
import pytest

import modelsel as ms

SAVED = Path(__file__).parents[1] / "saving" / "version-3"


@pytest.mark.parametrize(
    ("name", "value"),
    [("model", "linear"), ("regularizer", "lasso"), ("terms", "auto"), ("strategy", "lbfgs")],
)
def test_only_the_default_model_has_candidates(name, value):
    with pytest.raises(ms.InputError, match=f"either them or {name}"):
        ms.AdaptiveRegressor(candidates=["linear"], **{name: value}).fit(np.eye(5), np.arange(5))


def test_an_earlier_blend_gets_its_shares_from_its_members_and_keeps_them(tmp_path):
    members = json.loads((SAVED / "blend-classes.json").read_text())["model"]["predictor"]["members"]
    by_name = {each["name"]: each["share"] for each in members}
    linear, additive = by_name["a linear model"], by_name["a curve per column"]
    ms.save(ms.load(SAVED / "blend-classes.json"), tmp_path / "again.json")
    expected = {"linear": linear, "additive": additive, "nets": 1 - linear - additive}
    assert ms.load(tmp_path / "again.json").shares_.to_dict() == pytest.approx(expected)
    assert not hasattr(ms.load(SAVED / "linear.json"), "shares_")
