"""Settings as JSON. A part is written as its name in the registry, so a file can name no other code."""

import math
from typing import Any

import attrs
import numpy as np

from modelsel._data.splits import Holdout
from modelsel._interfaces.errors import InputError, ModelselError, PluginError
from modelsel._registry.options import Default, options_of
from modelsel._registry.registry import UnknownName, registry


@attrs.frozen(repr=False)
class Unavailable:
    """A setting that predictions do not need and that could not be restored. It is saved again as it came."""

    written: Any

    def __repr__(self) -> str:
        return f"<a setting that was not restored from the saved model: {self.written}>"


def write_value(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [write_value(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": write_value(list(value))}
    if isinstance(value, np.ndarray):
        is_json = value.dtype.kind in "biuU" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return {"array": value.tolist() if is_json else write_value(value.tolist())}
    if isinstance(value, dict):
        return {"pairs": [write_value(list(pair)) for pair in value.items()]}
    if isinstance(value, Holdout):
        return {"holdout": write_value(value.ratio)}
    return _write_part(value)


def read_value(written: Any) -> Any:
    match written:
        case list():
            return [read_value(item) for item in written]
        case {"number": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(read_value(items))
        case {"array": items}:
            return np.array(read_value(items))
        case {"pairs": pairs}:
            return dict(read_value(pairs))
        case {"holdout": ratio}:
            return Holdout(ratio)
        case {"kind": kind, "name": name, "options": options, "package": package}:
            try:
                values = {key: read_value(each) for key, each in options.items()}
                return registry.make(kind, name, values, package)
            except UnknownName as error:
                remedy = f"Install {package}." if package else "Add it with modelsel.register."
                raise PluginError(
                    f"The model needs a plugin with the {kind} {name!r}. {remedy} {error}"
                ) from error
        case dict():
            raise InputError(f"{written} is not a value.")
    return written


def write_setting(value: Any) -> Any:
    if isinstance(value, Unavailable):
        return value.written
    try:
        return write_value(value)
    except InputError:
        return {"described": repr(value)[:200]}


def read_setting(written: Any) -> Any:
    try:
        return read_value(written)
    except ModelselError:
        return Unavailable(written)


def _write_part(part: object) -> dict[str, Any]:
    offer = registry.offer_of(part)
    if offer is None:
        name = type(part).__name__
        raise InputError(f"Cannot save a {name}: no plugin offers that class. Add it with modelsel.register.")
    # Writing such a default would turn it into a choice.
    options = {
        name: write_value(each) for name, each in options_of(part).items() if not isinstance(each, Default)
    }
    return {"kind": offer.kind, "name": offer.name, "options": options, "package": offer.owner.package}
