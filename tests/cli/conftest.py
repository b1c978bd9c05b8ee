import sys
from typing import NamedTuple

import pytest

from modelsel._frontends.cli.app import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def modelsel(monkeypatch, capsys):
    """Run the command line in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["modelsel", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Ran(ending.value.code, *capsys.readouterr())

    return run
