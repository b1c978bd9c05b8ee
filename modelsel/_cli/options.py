"""Strategies and parts as they are written on the command line: `name` or `name:option=value,option=value`."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from modelsel._interfaces.errors import InputError
from modelsel._registry.registry import registry

_OPTION = re.compile(r"(?:^|,)\s*([A-Za-z_][\w-]*)=")


def make_part(kind: str, text: str) -> Any:
    return registry.make(kind, *_split_options(text))


def make_strategy(text: str) -> Any:
    """Make a strategy. One that can prune removes whole columns, unless the text names its unit."""
    name, options = _split_options(text)
    strategy = registry.make("strategy", name, options)
    if getattr(strategy, "unit", None) == "weight":
        return registry.make("strategy", name, {"unit": "input"} | options)
    return strategy


def _split_options(text: str) -> tuple[str, dict[str, object]]:
    name, _, rest = text.partition(":")
    stray, *pairs = _OPTION.split(rest)
    if stray.strip():
        raise InputError(f"Write options as {name}:option=value,option=value, not as {text!r}.")
    options: dict[str, object] = {}
    for key, value in zip(pairs[::2], pairs[1::2], strict=True):
        if (key := key.replace("-", "_")) in options:
            raise InputError(f"The option {key} is given twice in {text!r}.")
        options[key] = _value(value)
    return name.strip(), options


def column_kinds(pairs: Iterable[str]) -> dict[object, object] | None:
    """Read the values of --column. A plugin's kind may have options, as in wind=angle:period=360."""
    kinds: dict[object, object] = {}
    for pair in pairs:
        if not (match := re.fullmatch(r"(.+?)=\s*([\w-]+)(:.*)?", pair)):
            raise InputError(f"Write --column as NAME=KIND, such as zip=category, not as {pair!r}.")
        if match[1] in kinds:
            raise InputError(f"--column names {match[1]!r} twice.")
        kinds[match[1]] = make_part("column", match[2] + match[3]) if match[3] else match[2]
    return kinds or None


def by_predictor(terms: str) -> str | dict[str, str]:
    """Read terms such as "mean ~ s(t); scale ~ t". Any other text is left as it is."""
    parts = [
        re.fullmatch(r"\s*(\w+)\s*~(.*)", each, re.DOTALL)
        for each in re.findall(r"(?:`[^`]*`|[^;`])+", terms)
        if each.strip()
    ]
    if not any(parts):
        return terms
    found = {part[1]: part[2].strip() for part in parts if part}
    if len(found) < len(parts):
        raise InputError(f"Name each predictor once, as in 'mean ~ s(t); scale ~ t', unlike {terms!r}.")
    return found


def _value(text: str) -> object:
    """Read a number, a constant or a word. Several with commas between them are a tuple."""
    if "," in text:
        return tuple(_value(item) for item in text.strip("()[] ").split(",") if item.strip())
    text = text.strip()
    try:
        return ast.literal_eval(text.capitalize() if text in ("true", "false", "none") else text)
    except (SyntaxError, ValueError):
        return text
