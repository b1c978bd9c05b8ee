import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from modelsel._cli.app import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def answer(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        assert (self.status, self.out) == (2, "")
        return self.err.splitlines()[-1]


@pytest.fixture
def modelsel(monkeypatch, capsys):
    """Run the command line in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["modelsel", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Ran(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "town": rng.choice(["Zürich", "None", "NA"], 60),
            "area": rng.uniform(500, 3000, 60).round(1),
            "slope": rng.normal(0, 3, 60).round(2),
        }
    )
    effects = table["town"].map({"Zürich": 0, "None": 4000, "NA": -4000})
    return table.assign(price=(10 * table["area"] + effects + rng.normal(9000, 500, 60)).round(2))


@pytest.fixture
def fit(modelsel, tmp_path, monkeypatch):
    """Fit a linear model to a data frame, text or bytes, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(table, *options, target="price", name="table.csv"):
        text = table.to_csv(index=False) if isinstance(table, pd.DataFrame) else table
        if text is not None:
            Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        return modelsel("fit", name, "--target", target, "--model", "linear", "--json", *options)

    return run
