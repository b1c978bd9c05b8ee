import pytest

import modelsel as ms


@pytest.fixture
def compare(modelsel, houses, tmp_path):
    houses.to_csv(tmp_path / "t.csv", index=False)
    return lambda *options: modelsel(
        "compare", tmp_path / "t.csv", "--target", "price", "--jobs", 1, *options
    )


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ((), {}),
        (("--time", "slope", "--scoring", "r2"), {"time": "slope", "scoring": "r2"}),
        (("--scoring", "quantile:q=0.9"), {"scoring": ms.Quantile(0.9)}),
    ],
)
def test_it_gives_what_python_gives(compare, houses, flags, options):
    answer = compare("--model", "linear", "--terms", "area", "--folds", 3, "--json", *flags).answer
    models = {"linear": ms.AdaptiveRegressor(ms.Linear()), "area": ms.AdaptiveRegressor(terms="area")}
    ranking = ms.compare_models(models, houses, houses.pop("price"), validation=3, n_jobs=1, **options)
    assert (answer["best"], answer["verdict"]) == ("linear", ranking.verdict)
    for label, row in ranking.summary().drop(columns="seconds").iterrows():
        assert {name: answer["models"][label][name] for name in row.index} == pytest.approx(row.to_dict())


def test_it_prints_a_line_for_each_model_and_writes_the_page(compare, tmp_path):
    ran = compare("--terms", "area", "--terms", "area + town", "--report", tmp_path / "r.html")
    assert [line[2:13].strip() for line in ran.out.splitlines()[1:4]] == ["model", "area + town", "area"]
    assert "'area + town' is the best" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model linear", "at least two"),
        ("--model linear --model linear", "given twice"),
        ("--model linear --terms size", "size"),
        ("--model linear --terms area --repeats 3", "--repeats only with --strategy"),
        ("--model linear --model mlp --strategy obs", "a second --model only without"),
        ("--model linear --terms area --scoring roc_auc", "cannot be scored"),
        ("--model linear --terms area --group town", "only 3 groups"),
        ("--model linear --terms area --report nowhere/r.html", "no folder"),
    ],
)
def test_bad_options_are_named(compare, options, cause):
    assert cause in compare(*options.split()).refusal
