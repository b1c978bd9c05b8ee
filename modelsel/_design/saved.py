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
