import re
from importlib import metadata
from pathlib import Path

import pytest

import modelsel as ms

CONCRETE = Path(__file__).parents[2] / "examples" / "data" / "concrete.csv"


def test_the_version_is_the_installed_one(modelsel):
    assert ms.__version__ == metadata.version("modelsel")
    assert modelsel("--version") == (0, f"modelsel {ms.__version__}\n", "")


@pytest.mark.parametrize("model", ["linear", pytest.param("auto", marks=pytest.mark.ci)])
def test_the_last_line_of_progress_describes_the_chosen_model(modelsel, tmp_path, model):
    table, out = tmp_path / "table.csv", tmp_path / "model.json"
    table.write_text("\n".join(CONCRETE.read_text().splitlines()[::25]))
    options = ("--model", model, "--strategy", "vobs:choose=one-se", "--out", out)
    ran = modelsel("fit", table, "--target", "compressive_strength", *options)
    (result,) = ms.load(out).results_
    error, size = re.findall(r"validation error (\S+) with (\d+) weights", ran.err)[-1]
    assert (error, int(size)) == (f"{result.validation_error:.5g}", result.mask.sum())
    assert result.mask.sum() > result.history[-1].mask.sum()
