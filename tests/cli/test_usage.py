import pytest

import modelsel as ms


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
        ("compare table.csv --target price", "Missing option '--strategy'."),
    ],
)
def test_a_missing_argument_is_named(modelsel, arguments, message):
    assert modelsel(*arguments.split()).refusal == f"Error: {message}"
