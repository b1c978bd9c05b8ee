"""Tables, and the two ways in: the command line and the estimators. Several folders test through each."""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

import modelsel as ms
from modelsel._cli.app import main
from modelsel._files.roles import Rows
from modelsel._losses.classification import Logistic, Softmax
from modelsel._losses.regression import Squared

# The same examples in every run. `--hypothesis-profile=thorough` draws many fresh ones.
quiet = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=20, derandomize=True, **quiet)
settings.register_profile("thorough", max_examples=500, **quiet)
settings.load_profile("quick")


def pytest_configure():
    """The workers, which start after this, fill the cores already."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")


@pytest.fixture(autouse=True)
def same_draws():
    """An estimator without `random_state` takes its seed from NumPy's global generator."""
    np.random.seed(0)  # noqa: NPY002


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
def small_samples(monkeypatch):
    """Of a few of Dask's rows, the client would otherwise get all, and no sum over chunks would be tested."""
    import dask

    from modelsel._data.chunks import drawing

    monkeypatch.setattr(drawing, "FEWEST_SAMPLED", 60)
    with dask.config.set(scheduler="synchronous"):
        yield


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
        model = () if "--model" in options else ("--model", "linear")
        return modelsel("fit", name, "--target", target, *model, "--json", *options)

    return run


@pytest.fixture
def rows():
    """Rows with the target `y`, which holds classes if it is text. By default the one input counts the rows."""

    def make(y, X=None, **changes):
        y = pd.Series(y, name="y")
        loss = Squared() if y.dtype == float else Logistic() if y.nunique() == 2 else Softmax()
        usual = {"weights": np.ones(len(y)), "groups": None, "time_order": False, "loss": loss}
        X = pd.DataFrame({"x": np.arange(len(y), dtype=float)} if X is None else X)
        return Rows(X=X, y=y, task="A task.", notes=(), **usual | changes)

    return make


@pytest.fixture
def table():
    """Numbers in unlike units, a category and a column of noise, with a target."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(50, 10, 90),
            "town": rng.choice(["Ayr", "Bude", "Cork"], 90, p=[0.5, 0.3, 0.2]),
            "dose": rng.uniform(0, 0.01, 90),
            "noise": rng.normal(size=90),
        }
    )
    effects = X["town"].map({"Ayr": 0, "Bude": 2, "Cork": -1})
    return X, (0.2 * X["age"] + effects - 300 * X["dose"] + rng.normal(0, 0.5, 90)).to_numpy()


def maker(kind):
    usual = {"model": ms.Linear(), "strategy": "conjugate-gradient", "validation": 3, "random_state": 0}
    return lambda **options: kind(**usual | options)


@pytest.fixture
def regressor():
    return maker(ms.AdaptiveRegressor)


@pytest.fixture
def classifier():
    return maker(ms.AdaptiveClassifier)


@pytest.fixture(params=["linear", "net"])
def either_model(request):
    """Options for a linear model, and for a net that is quick to fit."""
    net = {"model": ms.MLP(hidden=(2,)), "strategy": ms.strategy("conjugate-gradient", max_steps=2)}
    return net if request.param == "net" else {}
