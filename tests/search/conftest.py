import attrs
import numpy as np
import pytest

import modelsel as ms


@attrs.frozen
class Scripted(ms.SelectionStrategy):
    script: object

    def search(self, problem, run):
        return self.script(problem, run) or ms.Status.CONVERGED


@pytest.fixture
def scripted():
    """Makes a strategy of a function of (problem, run), without registering it."""
    return Scripted


@pytest.fixture
def grid():
    def make(*values):
        def search(problem, run):
            for value in values:
                run.record(problem.evaluate(value, mask=run.mask))

        return Scripted(search)

    return make


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 4))
    return X, X @ [1, -1, 0.5, 0] + 2 + rng.normal(size=40)


@pytest.fixture
def problem(data):
    return ms.Problem(*data, validation=4)
