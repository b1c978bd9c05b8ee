import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelsel as ms


@pytest.fixture
def claims():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"Zip": rng.choice([1010, 2020, 3030], 300), "Years": rng.uniform(0.2, 5, 300).round(2)}
    )
    return table.assign(
        noise=rng.normal(size=300), price=rng.poisson(table["Years"] * np.where(table["Zip"] == 2020, 6, 2))
    )


@pytest.mark.parametrize("more", [[], ["--terms", "zip"], ["--terms", "auto"]])
def test_kinds_and_an_exposure_reach_the_model_its_file_and_its_report(fit, modelsel, claims, more):
    options = [
        "--exposure",
        "years",
        "--column",
        "zip=category",
        "--column",
        "noise=ignore",
    ]
    answer = fit(claims, *options, *more, "--out", "m.json", "--report", "r.html").answer
    assert answer["kept"] == ["Zip", "Years"]
    assert answer["test_error"] == pytest.approx(
        answer["baseline_test_error"], rel=0.05
    )  # which has them too
    Path("new.csv").write_text("Years,Zip\n1,1010\n1,2020\n2,2020\n")
    predictions = pd.read_csv(io.StringIO(modelsel("predict", "m.json", "new.csv").out))["prediction"]
    assert list(predictions) == pytest.approx([2, 6, 12], rel=0.1)
    assert ms.load("m.json").predict({"Zip": 2020, "Years": 1}) == pytest.approx([predictions[1]])
    assert "2020" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--column", "zip"], "Write --column as NAME=KIND"),
        (["--column", "zap=category"], "'zap'"),
        (["--column", "zip=categry"], "Did you mean 'category'"),
        (["--column", "zip=number", "--column", "zip=category"], "twice"),
        (["--offset", "price"], "'price'"),
        (["--exposure", "years", "--loss", "squared"], "log link"),
        (["--exposure", "years", "--ignore", "years"], "which is ignored"),
        (["--column", "zip=number", "--category", "zip"], "another option reads it as numbers"),
    ],
)
def test_a_bad_option_is_named(fit, claims, options, message):
    assert message in fit(claims, *options).refusal


def test_predicting_needs_no_library_of_training():
    folder = Path(__file__).parents[1] / "saving" / "version-4"
    program = "import sys\nfrom modelsel._cli import main\ntry: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", program, "predict", folder / "blend.json", folder / "rows.csv"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not {"scipy", "sklearn", "lightgbm"}.intersection(ran.stderr.split())


def test_an_interruption_during_the_imports_is_quiet():
    program = """
import sys
class Interrupting:
    def find_spec(self, name, *others):
        if name == "typer":
            raise KeyboardInterrupt
sys.meta_path.insert(0, Interrupting())
from modelsel._cli import main
main()
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (130, "")
