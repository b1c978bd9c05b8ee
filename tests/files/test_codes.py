"""Codes that look like numbers are categories, and amounts that look a little like codes are not."""

import numpy as np
import pandas as pd
import pytest

import modelsel as ms

CODES = {
    "postcodes": ["01610", "10115", "20095", "80331"],
    "phones": ["0301234567", "089123456", "04012345678"],
    "international": ["+49301234567", "+4989123456", "+14155550123"],
    "diagnoses": ["007.1", "250.0", "401", *(f"{300 + 7 * i}.{i % 9}" for i in range(12))],
    "powers": ["2E1", "20", "1e2", "3A4"],
    "grades": ["1", "1-", "2+", "2", "2-"],
    "long": [str(1234567890123456781 + i) for i in range(4)],
    "barcodes": ["4006381333931", "4006381333948", "5000112637922"],
    "parts": [f"{1037 + 150 * i}-{i + 1:02}" for i in range(12)],
    "versions": ["1.1", "1.10", "1.2", "2"],
}


def with_effects(codes):
    positions = np.arange(60) % len(codes)
    return pd.DataFrame({"code": [codes[each] for each in positions], "price": np.cos(2.0 * positions)})


@pytest.mark.parametrize("kind", CODES)
def test_each_code_gets_an_effect_of_its_own(fit, modelsel, kind):
    table = with_effects(CODES[kind])
    fit(table, "--loss", "squared", "--strategy", "evidence", "--out", "m.json")
    assert set(ms.load("m.json").coef_.index) == {f"code={code}" for code in CODES[kind]}
    table[1:3].to_csv("new.csv", index=False)
    predictions = np.array(modelsel("predict", "m.json", "new.csv").out.split()[1:], float)
    assert predictions == pytest.approx(table["price"][1:3], abs=0.01)


@pytest.mark.parametrize(("kind", "stored"), [("diagnoses", str), ("parts", str), ("long", int)])
def test_python_takes_them_for_codes_too(kind, stored):
    table = with_effects(list(map(stored, CODES[kind])))
    model = ms.AdaptiveRegressor(ms.Linear(), strategy="evidence").fit(table[["code"]], table["price"])
    assert set(model.coef_.index) == {f"code={code}" for code in CODES[kind]}


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["05", *map(str, range(70, 129))], 5),
        (["05", "07", "-03"] * 20, 5),
        ([f"{i * 1.25 + 1:07.2f}" for i in range(60)], 1),
        (["2e1", "0.5", "3"] * 20, 20),
        (["1e+05", "20000"] * 30, 1e5),
        (["5-", "120", "37-"] * 20, -5),
        (["1700000000000", "1700086400000"] * 30, 1.7e12),
        (["2.5", "2.50", "3.05"] * 20, 2.5),
    ],
)
def test_amounts_stay_amounts(read, houses, cells, first):
    assert read(houses.assign(x=cells)).X["x"].iloc[0] == first


def test_a_note_names_the_option_and_a_curve_needs_none(read, fit, houses):
    table = houses.assign(hour=[f"{i % 24:02}" for i in range(60)])
    assert read(table).notes == (
        "Read cells such as '00' in 'hour' as codes. If they are not, pass --column 'hour=number'.",
    )
    assert read(table, roles={"numbers": {"hour"}}).X["hour"].max() == 23
    assert fit(table, "--terms", "area + s(HOUR, k=4)").answer["kept"] == ["area", "hour"]
