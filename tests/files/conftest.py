from pathlib import Path

import pandas as pd
import pytest

from modelsel._files.formats.dialect import Dialect
from modelsel._files.reading import read_table
from modelsel._files.roles import Roles, prepare


@pytest.fixture
def read(tmp_path, monkeypatch):
    """The rows that `fit` would get from a data frame, text or bytes. Keywords go to the dialect."""
    monkeypatch.chdir(tmp_path)

    def run(table, name="table.csv", roles=None, **dialect):
        text = table.to_csv(index=False) if isinstance(table, pd.DataFrame) else table
        if text is not None:
            Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        found = read_table(name, Dialect(**dialect), {"price": "--target"})
        return prepare(found, Roles(target="price", **roles or {}))

    return run
