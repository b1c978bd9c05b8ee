import numpy as np
import pandas as pd
import pytest

from modelsel._files.roles import Rows
from modelsel._losses.classification import Logistic, Softmax
from modelsel._losses.regression import Squared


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
