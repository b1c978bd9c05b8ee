"""What models, regularizers, losses and strategies have in common: a plugin can offer them."""

from abc import ABC
from typing import Any, ClassVar


class Extension(ABC):  # noqa: B024
    """The base of the interfaces. Each names its kind, so that the registry need not import it."""

    _extension_kind: ClassVar[str] = ""

    def __init_subclass__(cls, *, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind is not None:
            cls._extension_kind = kind


def kind_of(cls: object) -> str | None:
    """The kind of a class, such as "model", or None if it is no extension."""
    return cls._extension_kind if isinstance(cls, type) and issubclass(cls, Extension) else None
