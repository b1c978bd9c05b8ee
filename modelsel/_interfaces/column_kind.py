"""The interface of a plugin's kinds of column."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.extension import Extension

if TYPE_CHECKING:
    import pandas as pd


class ColumnKind(Extension, kind="column"):
    """A way to turn a table's column into numbers. It is used only where a user names it in `columns=`.

    A kind holds settings, never what it has learnt. modelsel standardizes its numbers and deals with their gaps,
    and every model then reads them, while the relevance and pruning treat them as one input.

    Examples
    --------
    A kind that takes logarithms:

    >>> import numpy as np
    >>> import pandas as pd
    >>> import modelsel as ms
    >>> class Logarithm(ms.ColumnKind):
    ...     def encode(self, learnt, cells):
    ...         return {"log": np.log(cells.astype(float))}
    >>> X = pd.DataFrame({"size": np.arange(1.0, 30)})
    >>> model = ms.AdaptiveRegressor(terms="size", columns={"size": Logarithm()})
    >>> model.fit(X, 3 * np.log(X["size"])).coefficients()["estimate"].round(6).to_dict()["size[log]"]
    3.0
    """

    def learn(self, cells: pd.Series, weights: Floats) -> Any:
        """Learn what `encode` needs from the training cells. The default learns nothing.

        Parameters
        ----------
        cells : pandas.Series
            As the user gave them. From a file they are text, and an empty cell is missing.
        weights : ndarray of shape (rows,)
            Only their ratios matter, and they are all above 0.

        Returns
        -------
        object
            Plain data that can be saved: None, numbers, text, NumPy arrays, and lists, tuples and dicts of those.
        """
        return None

    @abstractmethod
    def encode(self, learnt: Any, cells: pd.Series) -> Mapping[str, Any]:
        """Turn each cell into one or more numbers, whatever the other cells hold.

        Parameters
        ----------
        learnt : object
            What `learn` gave. It may come from a saved model, so keep reading what earlier releases gave.
        cells : pandas.Series

        Returns
        -------
        dict
            The same names in every call, each with a number for each row. NaN stands for an empty cell.
            A name may also have a *block*: a matrix, dense or sparse, with a row for each cell. Each block gets a
            decay of its own in a linear model, and all other models read that model's effect and a few components.

        Raises
        ------
        InputError
            If a cell cannot be read.
        """

    def labels(self, learnt: Any) -> Mapping[str, Sequence[str]]:
        """Name the columns of some blocks. The summary and the report then list those that matter most.

        Parameters
        ----------
        learnt : object
            What `learn` gave.

        Returns
        -------
        dict
            For a block's name, a label for each of its columns. The default gives none.
        """
        return {}
