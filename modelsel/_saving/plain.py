"""What a plugin has learnt, as JSON. It comes back with the same types, so that it gives the same digits."""

from typing import Any

import numpy as np

from modelsel._interfaces.errors import InputError
from modelsel._saving.arrays import whole_numbers
from modelsel._saving.values import read_value, write_value

_SIZED = (f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64))
_TYPES = {"bool", "str", *_SIZED} - {"float8"}


def write_plain(data: Any, owner: str = "a plugin") -> Any:
    try:
        return _written(data, f"Cannot save what {owner} has learnt: learnt")
    except RecursionError:
        raise _not_plain(f"What {owner} has learnt", "nested without end") from None


def read_plain(written: Any) -> Any:
    match written:
        case list():
            return [read_plain(item) for item in written]
        case {"tuple": items}:
            return tuple(read_plain(items))
        case {"pairs": pairs}:
            return dict(read_plain(pairs))
        case {"number": text}:
            return float(text)
        case {"type": name, "shape": shape, "order": "C" | "F" as order, "values": values} if name in _TYPES:
            items = [read_value(each) if _is_number(each) else each for each in values]
            array = np.array(items, dtype=name)
            if shape is None:
                return array.reshape(())[()]
            return array.reshape(whole_numbers(shape, "the sizes of an array").tolist(), order=order)
        case dict():
            raise ValueError(f"an object with the keys {', '.join(written)} is no plain data")
    return written


def _written(data: Any, place: str) -> Any:
    """Go by exact types, since a subclass would come back without what it adds."""
    kind = type(data)
    if data is None or kind in (bool, int, float, str):
        return write_value(data)
    if kind in (list, tuple):
        items = [_written(item, f"{place}[{at}]") for at, item in enumerate(data)]
        return items if kind is list else {"tuple": items}
    if kind is dict:
        return {
            "pairs": [
                [_written(key, f"{place}'s key"), _written(item, f"{place}[{key!r}]")]
                for key, item in data.items()
            ]
        }
    if kind is np.ndarray or isinstance(data, np.generic):
        return _written_array(data, place)
    raise _not_plain(place, f"of the type {kind.__name__}")


def _written_array(data: Any, place: str) -> dict[str, Any]:
    array = np.array(data, order="K")
    name = "str" if array.dtype.kind == "U" else array.dtype.name
    if name not in _TYPES:
        raise _not_plain(place, f"of NumPy's type {name}")
    is_by_column = not array.flags.c_contiguous and array.flags.f_contiguous  # products round differently
    return {
        "type": name,
        "shape": None if isinstance(data, np.generic) else list(array.shape),
        "order": "F" if is_by_column else "C",
        "values": write_value(array.ravel("F" if is_by_column else "C"))["array"],
    }


def _is_number(written: Any) -> bool:
    return isinstance(written, dict) and written.keys() == {"number"}


def _not_plain(place: str, fault: str) -> InputError:
    return InputError(
        f"{place} is {fault}. Plain data is None, real numbers, text, "
        "NumPy arrays of numbers or text, and lists, tuples and dicts of those."
    )
