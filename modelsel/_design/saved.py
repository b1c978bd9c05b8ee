"""Objects that a saved model holds."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from modelsel._interfaces.arrays import Matrix


class Saved:
    """An attrs class that is written as its fields, under the tag `saved_as`.

    Files rely on the tag, on the names of the fields and on what the class computes from them. For another formula,
    add another class.
    """

    saved_as: ClassVar[str]
    by_tag: ClassVar[dict[str, type[Any]]] = {}

    def __init_subclass__(cls) -> None:
        if "saved_as" in vars(cls):
            Saved.by_tag[cls.saved_as] = cls


class Feature(Saved, ABC):
    """One step on the way from a table's values to a model's outputs."""

    @abstractmethod
    def __call__(self, X: Matrix, /) -> Matrix: ...

    def sharing(self, X: Matrix, known: dict[Any, Matrix], /) -> Matrix:
        """Do the same, with the help of what other features have made of these rows."""
        return self(X)


class Sharing(Feature):
    """A feature that builds on what others have made of the same rows, and so defines `sharing`."""

    def __call__(self, X: Matrix, /) -> Matrix:
        return self.sharing(X, {})


def applied(features: tuple[Feature, ...], values: Matrix, known: dict[Any, Matrix]) -> Matrix:
    """Apply some features in turn. `known` keeps the result of each chain, for all who read the same rows."""
    if features and features not in known:
        known[features] = features[-1].sharing(applied(features[:-1], values, known), known)
    return known[features] if features else values
