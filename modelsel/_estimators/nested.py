"""The options of an estimator's parts as scikit-learn's nested parameters, such as `model__hidden`.

Parts cannot be changed, so setting one of their options makes a new part.
"""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from modelsel._data.splits import Holdout
from modelsel._interfaces.errors import InputError, suggestion
from modelsel._interfaces.extension import Extension
from modelsel._registry.hooks import KINDS
from modelsel._registry.options import options_of
from modelsel._registry.registry import registry


def nested_options(settings: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for setting, part in settings.items():
        if isinstance(part, Extension | Holdout):
            with suppress(InputError):  # a part that hides its options has none to list
                found |= {f"{setting}__{name}": value for name, value in options_of(part).items()}
    return found


def without_nesting(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Replace the options of each part among `changes` by a new part."""
    flat = {key: value for key, value in changes.items() if "__" not in key}
    by_setting: dict[str, dict[str, Any]] = {}
    for key in changes.keys() - flat.keys():
        setting, _, option = key.partition("__")
        if setting not in settings or hasattr(flat.get(setting, settings[setting]), "set_params"):
            flat[key] = changes[key]  # scikit-learn's to set or to refuse
        else:
            by_setting.setdefault(setting, {})[option] = changes[key]
    for setting, options in by_setting.items():
        flat[setting] = _with_options(setting, flat.get(setting, settings[setting]), options)
    return flat


def _with_options(setting: str, part: object, options: Mapping[str, Any]) -> object:
    if isinstance(part, str) and setting in KINDS:
        return registry.make(setting, part, options)
    if not isinstance(part, Extension | Holdout):
        raise InputError(
            f"{setting} is {part!r}, which has no option {min(options)!r}. Set {setting} itself."
        )
    known = inspect.signature(type(part)).parameters
    for option in options.keys() - known.keys():
        raise InputError(f"{type(part).__name__} has no option {option!r}. {suggestion(option, known)}")
    return type(part)(**options_of(part) | dict(options))
