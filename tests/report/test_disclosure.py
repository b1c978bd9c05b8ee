import json
import pickle
import re
from pathlib import Path
from xml.etree.ElementTree import fromstring

import numpy as np
import pandas as pd
import pytest

import modelsel as ms
from modelsel._interfaces.quoting import Quoting, discreet
from modelsel._report.page import _binned


@pytest.fixture
def staff():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "team": np.resize(["Sales", "Works", "Labs"], 120).astype(object),
            "site": np.repeat(["north", "south"], 60),
            "age": rng.uniform(20, 60, 120).round(1),
        }
    )
    pay = 300 + 2 * table["age"] + 90 * (table["team"] == "Labs") + rng.normal(0, 5, 120)
    return table.assign(pay=pay.round(2))


@pytest.fixture
def shared(modelsel, tmp_path, monkeypatch):
    """Give the terminal's output, the page, and the words that the saved model keeps of the assessment."""
    monkeypatch.chdir(tmp_path)

    def run(table, *options):
        if table is not None:
            table.to_csv("t.csv", index=False)
        source = "parts" if table is None else "t.csv"
        options = options if "--terms" in options else ("--model", "linear", *options)
        ran = modelsel("fit", source, "--target", "pay", "--out", "m.json", "--report", "r.html", *options)
        assert Path("r.html").exists(), ran.err
        model = json.loads(Path("m.json").read_text())["model"]
        kept = json.dumps([model[key] for key in ("assessment", "notes", "reading")])
        return ran.out + ran.err, Path("r.html").read_text(encoding="utf-8"), kept

    return run


@pytest.mark.parametrize(
    "terms", [None, "team + age", "re(team) + age", "team + s(age, by=team, k=4)", "team:age + site", "auto"]
)
def test_a_level_of_four_rows_is_not_named_whatever_their_weight(shared, staff, terms):
    staff.loc[:3, "team"], staff.loc[:3, "pay"] = "Secret", [700, 710, 720, 730]
    staff["weight"] = np.where(staff.index < 4, 10, 1)
    _, page, kept = shared(staff, "--weight", "weight", *(["--terms", terms] if terms else []))
    assert "Secret" not in page + kept
    assert "Works" in page
    assert "fewer than five rows" in page


def test_a_level_of_five_light_rows_is_named(shared, staff):
    staff.loc[:4, "team"] = "Yard"
    assert "team[Yard]" in shared(staff.assign(w=np.where(staff.index < 5, 0.1, 1)), "--weight", "w")[1]


def test_the_terminal_and_the_loaded_models_coefficients_stay_complete(shared, staff):
    staff.loc[:1, "team"] = "Secret"
    terminal, page, _ = shared(staff)
    assert "team[Secret]" in terminal
    assert "team[Secret]" in ms.load("m.json").coefficients().index
    assert "Left out 1 row of this table" in page


def test_a_rare_combination_of_common_levels_is_left_out(shared, staff):
    staff = staff.drop(staff.query("team == 'Works' and site == 'south'").index[4:])
    terminal, page, kept = shared(staff, "--terms", "team + site + team:site")
    assert "team[Works]:site[south]" in terminal
    assert "team[Works]:site[south]" not in page + kept
    assert "Works, south" not in page
    assert "team[Sales]:site[south]" in page


def test_the_intercept_does_not_tell_a_rare_reference_levels_target(shared, staff):
    staff.loc[:3, "team"], staff.loc[:3, "pay"] = "Boss", 8765 + np.array([-0.1, 0.1, -0.2, 0.2])
    terminal, page, kept = shared(staff, "--terms", "team")
    assert re.search(r"Intercept +8765", terminal)
    assert not re.search("Boss|Intercept|team\\[", page + kept)
    assert "Works" in page


@pytest.mark.parametrize("options", [[], ["--terms", "age + chief"]])
def test_a_column_that_marks_a_few_rows_has_no_coefficient(shared, staff, options):
    staff = staff.assign(chief=1 * (staff.index < 4), pay=staff["pay"] + 500 * (staff.index < 4))
    kept = json.loads(shared(staff, *options)[2])
    names = {each["name"] for each in kept[0]["coefficients"]}
    assert "age" in names
    assert "chief" not in names


@pytest.mark.parametrize("options", [[], ["--terms", "age"], ["--terms", "s(age)"]])
def test_a_curve_ends_before_the_extreme_rows(shared, staff, options):
    staff.loc[:3, "age"] = [150, 160, 170, 180]
    curve = re.search(r'<svg[^>]*by age".*?</svg>', shared(staff, *options)[1])[0]
    assert max(float(each.text) for each in fromstring(curve).findall("text[@x]")[:3]) <= 60


@pytest.mark.parametrize("others", [["low"], ["low", "high"]])
@pytest.mark.parametrize("rare", ["Asecret", "zsecret"])
@pytest.mark.parametrize("options", [[], ["--terms", "age"]])
def test_a_rare_class_is_not_named(shared, staff, others, rare, options):
    terminal, page, kept = shared(staff.assign(pay=[rare] * 4 + [*np.resize(others, 116)]), *options)
    assert rare in terminal
    assert rare not in page + kept
    assert "<td>low</td>" in page


@pytest.mark.parametrize(
    ("column", "cell", "secret"),
    [
        ("pay", 987654, "987654"),
        ("age", 54321, "54321"),
        ("team", "Wor-ks", "Wor-ks"),
        ("team", "wORKS", "wORKS"),
        ("team", "Total Secret", "Total Secret"),
        ("bonus", "$7,654.25", "654.25"),
        ("born", "23 Mar 1971", "1971"),
        ("hired", "1802-03-04", "1802"),
        ("zip", "01610", "01610"),
    ],
)
def test_a_note_quotes_a_cell_only_in_the_terminal(shared, staff, column, cell, secret):
    days = pd.Series(pd.date_range("2001-01-13", periods=120, freq="7D"))
    more = {
        "bonus": [f"${each}" for each in range(120)],
        "born": days.dt.strftime("%d %b %Y"),
        "hired": days.dt.strftime("%Y-%m-%d"),
        "zip": np.resize(["10115", "20095"], 120),
    }
    staff[column] = pd.Series(more[column] if column in more else staff[column], dtype=object)
    staff.loc[119 if "Total" in secret else 0, column] = cell
    if column == "bonus":
        staff["bonus"] = [cell, *(f"${each},000.50" for each in range(1, 120))]
    terminal, page, kept = shared(staff)
    assert secret in terminal
    assert secret not in page
    assert secret not in " ".join(re.findall(r'"(?:[^"\\]|\\.)*"', kept))


def test_a_misspelt_class_is_quoted_only_in_the_terminal(shared, staff):
    terminal, page, kept = shared(staff.assign(pay=["hi-gh", "hIGH", *np.resize(["low", "high"], 118)]))
    for secret in ("hi-gh", "hIGH"):
        assert secret in terminal
        assert secret not in page + kept


def test_a_dot_is_the_mean_of_five_rows_and_the_axes_hide_the_extremes():
    predicted, observed = np.arange(14.0), np.append(np.arange(13.0), 1000)
    svg = _binned(predicted, observed)
    assert len(svg.findall("circle")) == 2
    ticks = [
        float(each.text.replace(",", ""))
        for each in svg.findall("text")
        if re.fullmatch(r"[-\d,]+", each.text)
    ]
    assert max(ticks) < 600
    swapped = observed[[*range(7), *range(13, 6, -1)]]
    assert [each.attrib for each in _binned(predicted, swapped)] == [each.attrib for each in svg]


def test_a_note_stays_marked_on_its_way_from_a_worker():
    note = pickle.loads(pickle.dumps(Quoting("Row 1 has 7.", "A row has a number.")))
    assert (note, discreet(note)) == ("Row 1 has 7.", "A row has a number.")


def test_a_number_with_many_empty_cells_keeps_their_effect(shared, staff):
    staff.loc[:29, "age"], staff.loc[:29, "pay"] = np.nan, staff["pay"][:30] + 200
    _, page, kept = shared(staff)
    assert "missing(age)" in kept
    assert "age, when it is missing" in page


@pytest.mark.ci
def test_a_folders_notes_do_not_name_its_parts(shared, staff):
    staff.loc[0, "pay"] = np.nan
    for name, part in (("Secret", staff[:3]), ("rest", staff[3:])):
        Path(f"parts/office={name}").mkdir(parents=True)
        part.to_csv(f"parts/office={name}/0.csv", index=False)
    terminal, page, kept = shared(None, "--scheduler", "local", "--jobs", "1")
    assert "In office=Secret" in terminal
    assert "Secret" not in page + kept


def test_copies_of_one_person_do_not_make_a_level_common(shared, staff):
    staff.loc[7, "team"] = "CEO office"
    table = pd.concat([staff] * 6)
    assert not any("CEO office" in each for each in shared(table)[1:])
