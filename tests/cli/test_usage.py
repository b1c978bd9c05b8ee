import pytest
from typer.main import get_command

import modelsel as ms
from modelsel._cli.app import app


@pytest.mark.parametrize("command", ["fit", "predict", "compare", "plugins"])
def test_help_has_an_example_of_each_command(modelsel, command):
    assert f"  modelsel {command}" in modelsel("--help").out
    assert f"Example:\n    modelsel {command}" in modelsel(command, "--help").out


def test_the_version_is_that_of_the_package(modelsel):
    assert modelsel("--version") == (0, f"modelsel {ms.__version__}\n", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit", "Missing argument 'TABLE'."),
        ("fit table.csv", "Missing option '--target'."),
        (
            "compare table.csv --target price",
            "compare needs at least two of --model and --terms, two of --loss, or else --strategy.",
        ),
    ],
)
def test_a_missing_argument_is_named(modelsel, arguments, message):
    assert modelsel(*arguments.split()).refusal == f"Error: {message}"


@pytest.mark.parametrize("command", ["fit", "predict", "compare"])
def test_a_second_value_of_any_single_valued_option_is_refused(modelsel, command):
    options = [each for each in get_command(app).commands[command].params if each.opts[0].startswith("--")]
    flags = [each.opts[0] for each in options if not (each.multiple or each.is_flag)]
    assert len(flags) > 5
    for flag in flags:
        refusal = modelsel(command, flag, "1", "table.csv", f"{flag}=2").refusal
        assert refusal == f"Error: {flag} takes one value, but is given 2 times."


def test_a_second_value_of_a_parts_option_is_refused(fit, houses):
    assert "option q is given twice" in fit(houses, "--loss", "quantile:q=0.1,q=0.9").refusal


def test_the_task_is_told_once(modelsel, houses, tmp_path):
    houses.to_csv(tmp_path / "t.csv", index=False)
    ran = modelsel("fit", tmp_path / "t.csv", "--target", "price", "--model", "linear")
    assert (ran.err + ran.out).count("Regression: predicting 'price'") == 1
