"""A table's columns and how they are encoded, as JSON."""

from typing import Any

from modelsel._tables.columns import Category, Column, Cycle, Date, LeftOut, Number
from modelsel._tables.encoding import Encoding

Json = dict[str, Any]


def write_encoding(encoding: Encoding) -> Json:
    return {
        "columns": [write_column(column) for column in encoding.columns],
        "centred": encoding.centred,
        "sparse": encoding.is_sparse,
        "of_matrix": encoding.is_of_matrix,
    }


def read_encoding(written: Json) -> Encoding:
    columns = tuple(map(read_column, written["columns"]))
    return Encoding(columns, written["centred"], written["sparse"], written["of_matrix"])


def write_column(column: Column) -> Json:
    match column:
        case Number():
            return {"kind": "duration" if column.is_duration else "number", **_write_number(column)}
        case Category():
            levels = {"levels": column.levels, "shares": column.shares, "ignores_case": column.ignores_case}
            return {"kind": "category", "name": column.name, **levels}
        case Date():
            return {
                "kind": "time" if column.is_time_of_day else "date",
                **_write_number(column.days),
                "zone": column.zone,
                "cycles": [{"name": cycle.name, "means": cycle.means} for cycle in column.cycles],
            }
        case LeftOut():
            return {"kind": "left out", "name": column.name, "reason": column.reason}


def read_column(written: Json) -> Column:
    match kind := written["kind"]:
        case "number" | "duration":
            return _read_number(written)
        case "category":
            levels, shares = tuple(written["levels"]), tuple(written["shares"])
            return Category(written["name"], levels, shares, written["ignores_case"])
        case "date" | "time":
            cycles = tuple(Cycle(cycle["name"], tuple(cycle["means"])) for cycle in written["cycles"])
            return Date(_read_number(written), cycles, written["zone"], kind == "time")
        case "left out":
            return LeftOut(written["name"], written["reason"])
    raise ValueError(f"{kind!r} is no kind of column")


def _write_number(column: Number) -> Json:
    spread = {"mean": column.mean, "scale": column.scale, "range": [column.low, column.high]}
    return {"name": column.name, **spread, "gaps": column.gaps}


def _read_number(written: Json) -> Number:
    (low, high), is_duration = written["range"], written["kind"] == "duration"
    return Number(written["name"], written["mean"], written["scale"], low, high, written["gaps"], is_duration)
