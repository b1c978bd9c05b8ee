"""attrs classes as JSON objects, field by field. Reading follows the fields' types, so a file can name no other code.

An object that is needed in several places is written once with an `id`, and elsewhere as `{"same_as": id}`.
"""

from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import attrs
import numpy as np

from modelsel._design.saved import Saved
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.extension import Extension
from modelsel._prediction.forest import Forest
from modelsel._saving.arrays import Json, floats, whole_numbers
from modelsel._saving.forests import read_forest, write_forest
from modelsel._saving.plain import read_plain, write_plain
from modelsel._saving.values import read_value, write_value

_Record = TypeVar("_Record")
_Known = dict[Any, Any]


def write_record(record: object) -> Json:
    written: Json = _written(record, {})
    return written


def read_record(written: Json, kind: type[_Record]) -> _Record:
    record: _Record = _record(written, kind, {})
    return record


def _written(value: Any, known: _Known) -> Any:
    if isinstance(value, tuple):
        return [_written(each, known) for each in value]
    if isinstance(value, np.ndarray):
        return write_value(value)["array"]
    if isinstance(value, Extension) or not attrs.has(type(value)):
        return write_value(value)
    if id(value) in known:
        number, first = known[id(value)]
        first["id"] = number
        return {"same_as": number}
    written: Json = {"kind": value.saved_as} if isinstance(value, Saved) else {}
    known[id(value)] = len(known), written
    record_type: Any = type(value)
    if record_type is Forest:
        written |= write_forest(value)
        return written
    fields = {name: getattr(value, name) for name in _fields(record_type)}
    for name, hint in _fields(record_type).items():
        if hint is Any:  # what the record's plugin has learnt
            plugin = next(each for each in fields.values() if isinstance(each, Extension))
            written[name] = write_plain(fields[name], type(plugin).__name__)
        else:
            written[name] = _written(fields[name], known)
    return written


@cache
def _fields(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in attrs.fields(kind)}


@cache
def _reader(kind: Any) -> Callable[[Any, _Known], Any]:
    if get_origin(kind) in (Union, UnionType):
        (present,) = set(get_args(kind)) - {NoneType}
        return lambda written, known: None if written is None else _reader(present)(written, known)
    if get_origin(kind) is tuple:
        read = _reader(get_args(kind)[0])
        return lambda written, known: tuple(read(each, known) for each in _of_type(written, list))
    if isinstance(kind, type) and issubclass(kind, Extension):
        return lambda written, _: _of_type(read_value(written), kind)
    plain: dict[Any, Callable[[Any], Any]] = {
        Any: read_plain,
        Floats: floats,
        Ints: lambda written: whole_numbers(written, "some positions"),
        int: lambda written: int(whole_numbers([written], "some counts")[0]),
        float: lambda written: float(_of_type(read_value(written), int | float)),
        str: lambda written: _of_type(written, str),
        bool: lambda written: _of_type(written, bool),
    }
    if read_plainly := plain.get(str if get_origin(kind) is Literal else kind):
        return lambda written, _: read_plainly(written)
    return lambda written, known: _of_type(_record(written, kind, known), kind)


def _record(written: Json, kind: type, known: _Known) -> Any:
    if "same_as" in written:
        return known["id", written["same_as"]]
    if id(written) not in known:  # a migration shares an object by using one dict twice
        if issubclass(kind, Saved) and (kind := Saved.by_tag.get(written["kind"], NoneType)) is NoneType:
            raise ValueError(f"{written['kind']!r} is no kind of column, term or feature")
        if kind is Forest:
            record = read_forest(written)
        else:
            # A file may be older than a field that is empty by default.
            optional = {field.name for field in attrs.fields(kind) if field.default in (None, ())}
            fields = {
                name: hint for name, hint in _fields(kind).items() if name in written or name not in optional
            }
            record = kind(**{name: _reader(hint)(written[name], known) for name, hint in fields.items()})
        known[id(written)] = known["id", written.get("id")] = record
    return known[id(written)]


def _of_type(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"it has {value!r:.60} where it needs a {getattr(kind, '__name__', 'number')}")
    return value
