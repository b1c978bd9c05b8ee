"""A part's options: the arguments of its class, which it keeps as attributes."""

import inspect
from typing import Any

from modelsel._interfaces.errors import InputError


class Default(str):
    """A default value that can be told from the same value given on purpose."""

    __slots__ = ()


def options_of(part: object) -> dict[str, Any]:
    names = inspect.signature(type(part)).parameters
    for name in names:
        if not hasattr(part, name):
            raise InputError(f"{type(part).__name__} does not keep its option {name!r} as an attribute.")
    return {name: getattr(part, name) for name in names}
