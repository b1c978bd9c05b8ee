"""Strategies and parts as they are written on the command line: `name` or `name:option=value,option=value`."""

import ast
import re
from typing import Any

from modelsel._interfaces.errors import InputError
from modelsel._registry.registry import registry

_OPTION = re.compile(r"(?:^|,)\s*([A-Za-z_][\w-]*)=")


def make_part(kind: str, text: str) -> Any:
    name, options = split_options(text)
    return registry.make(kind, name, options)


def split_options(text: str) -> tuple[str, dict[str, object]]:
    name, _, rest = text.partition(":")
    stray, *pairs = _OPTION.split(rest)
    if stray.strip():
        raise InputError(f"Write options as {name}:option=value,option=value, not as {text!r}.")
    options = {
        key.replace("-", "_"): _value(value) for key, value in zip(pairs[::2], pairs[1::2], strict=True)
    }
    return name.strip(), options


def _value(text: str) -> object:
    """A number, a constant or a word. Several with commas between them are a tuple."""
    if "," in text:
        return tuple(_value(item) for item in text.strip("()[] ").split(",") if item.strip())
    text = text.strip()
    try:
        return ast.literal_eval(text.capitalize() if text in ("true", "false", "none") else text)
    except (SyntaxError, ValueError):
        return text
