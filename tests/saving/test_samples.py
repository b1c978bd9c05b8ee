"""What any release saved must load, whole, in this one."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from saving.samples import answers, estimates, inputs

import modelsel as ms
from modelsel._design.saved import Saved
from modelsel._estimators.attributes import fitted_of
from modelsel._prediction.features import TreeColumns
from modelsel._saving.document import VERSION

pytestmark = pytest.mark.usefixtures("plugin")

HERE = Path(__file__).parent
SAMPLES = [
    pytest.param(folder, kind, expected, id=f"{folder.name}-{kind}")
    for folder in (HERE / f"version-{number}" for number in range(1, VERSION + 1))
    for kind, expected in json.loads((folder / "expected.json").read_text()).items()
]


@pytest.mark.parametrize(("folder", "kind", "expected"), SAMPLES)
def test_a_sample_predicts_what_it_did_when_it_was_saved(folder, kind, expected):
    estimator = ms.load(folder / f"{kind}.json")
    X = pd.read_csv(folder / "rows.csv", keep_default_na=False, na_values=[""])
    assert_allclose(answers(estimator, inputs(kind, X)), expected["answers"], 1e-9)
    assert estimator.summary() == expected["summary"]
    assert [len(result.history) for result in estimator.results_] == expected["steps"]
    if "intervals" in expected:
        assert_allclose(estimator.predict_interval(inputs(kind, X)), expected["intervals"], 1e-7, 1e-12)
    if estimator.terms:
        assert_allclose(estimates(estimator, inputs(kind, X)), expected["estimates"], 1e-7, 1e-12)


@pytest.mark.parametrize(
    ("folder", "kind", "expected"), [each for each in SAMPLES if f"-{VERSION}-" in each.id]
)
def test_saving_again_loses_nothing(folder, kind, expected, tmp_path):
    ms.save(ms.load(folder / f"{kind}.json"), tmp_path / "again.json")
    before, after = (
        json.loads(path.read_text()) for path in (folder / f"{kind}.json", tmp_path / "again.json")
    )
    assert after["model"] == before["model"]


@pytest.mark.parametrize(
    ("folder", "kind", "expected"), [each for each in SAMPLES if f"-{VERSION}-" not in each.id]
)
def test_an_earlier_version_can_be_saved_as_the_present_one(folder, kind, expected, tmp_path):
    ms.save(ms.load(folder / f"{kind}.json"), tmp_path / "again.json")
    again, X = (
        ms.load(tmp_path / "again.json"),
        pd.read_csv(folder / "rows.csv", keep_default_na=False, na_values=[""]),
    )
    assert_allclose(answers(again, inputs(kind, X)), expected["answers"], 1e-9)
    assert again.summary() == expected["summary"]


def predictors_of(version):
    paths = (HERE / f"version-{version}").glob("*.json")
    return [fitted_of(ms.load(path)).predictor for path in paths if path.stem != "expected"]


def test_the_samples_hold_every_kind_of_feature_member_column_and_term():
    tags = {version: set(kinds_in(version)) for version in (3, VERSION)}
    retired = {"waves", "tamed"}
    assert set(Saved.by_tag) - tags[VERSION] == retired <= tags[3]
    members = [member for each in predictors_of(VERSION) for member in each.members]
    assert any(isinstance(one, TreeColumns) and one.effects for member in members for one in member.features)
    assert {type(member.model) for member in members} == {ms.Linear, ms.MLP, ms.Kernel, type(None)}
    assert any(member.base for member in members)
    assert any(member.floor is not None for member in members)
    assert any(member.units for member in members)
    assert any(each.edges and each.shift and each.forecast for each in predictors_of(VERSION))


def kinds_in(version):
    for path in (HERE / f"version-{version}").glob("*.json"):
        yield from re.findall(r'"kind": "([^"]*)"', path.read_text())


@pytest.mark.parametrize("version", [3, 4])
def test_a_number_in_by_keeps_meaning_levels_in_an_earlier_file(version):
    assert (
        "s(placed, by=factor(sex), k=5)" in ms.load(HERE / f"version-{version}" / "terms-counts.json").terms
    )


def test_the_command_line_knows_every_kind_without_the_estimators():
    program = (
        "import modelsel._saving.document, modelsel._design.saved as saved; print(sorted(saved.Saved.by_tag))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    tags = [tag for tag, kind in Saved.by_tag.items() if "intervals" not in kind.__module__]
    assert done.stdout.strip() == str(sorted(tags)), done.stderr
