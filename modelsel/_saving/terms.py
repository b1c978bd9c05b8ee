"""Terms and the columns that they read, as JSON."""

from collections.abc import Sequence

import numpy as np

from modelsel._saving.arrays import floats
from modelsel._saving.encodings import Json, read_column, write_column
from modelsel._tables.columns import Category, Column, Date, Number
from modelsel._tables.terms.encoding import TermEncoding
from modelsel._tables.terms.kinds import Missing, Offset, Plain, Random, Smooth, Term
from modelsel._tables.terms.splines import Spline


def write_terms(encoding: TermEncoding) -> Json:
    # A column of numbers that also serves as a category is listed again, after the table's own.
    positions = {column: i for i, column in enumerate(dict.fromkeys([*encoding.columns, *encoding.inputs]))}
    return {
        "columns": [write_column(column) for column in positions],
        "table_columns": len(encoding.columns),
        "terms": [
            {"text": term.text, "inputs": [positions[each] for each in term.inputs], **_write_term(term)}
            for term in encoding.terms
        ],
    }


def read_terms(written: Json) -> TermEncoding:
    columns = [read_column(column) for column in written["columns"]]
    terms = tuple(
        _read_term(term, [columns[int(each)] for each in term["inputs"]]) for term in written["terms"]
    )
    return TermEncoding(tuple(columns[: int(written["table_columns"])]), terms)


def _write_term(term: Term) -> Json:
    match term:
        case Plain():
            return {"kind": "plain", "cells": term.cells.tolist()}
        case Smooth():
            used = {"products": term.products.tolist(), "means": term.means.tolist()}
            return {"kind": "smooth", "splines": [_write_spline(spline) for spline in term.splines], **used}
        case Random():
            return {"kind": "random"}
        case Missing():
            return {"kind": "missing"}
        case Offset():
            return {"kind": "exposure" if term.is_exposure else "offset"}


def _read_term(written: Json, columns: Sequence[Column]) -> Term:
    kind, text = written["kind"], written["text"]
    measures = tuple(each for each in columns if isinstance(each, Number | Date))
    levels = [each for each in columns if isinstance(each, Category)]
    match kind:
        case "plain":
            inputs = tuple(each for each in columns if isinstance(each, Number | Date | Category))
            return Plain(text, inputs, np.array(written["cells"], np.intp))
        case "smooth":
            splines, products = (
                tuple(map(_read_spline, written["splines"])),
                np.array(written["products"], np.intp),
            )
            return Smooth(
                text, measures, splines, levels[0] if levels else None, products, floats(written["means"])
            )
        case "random":
            return Random(text, levels[0], measures[0] if measures else None)
        case "missing":
            return Missing(text, measures[0])
        case "offset" | "exposure":
            return Offset(text, measures[0], kind == "exposure")
    raise ValueError(f"{kind!r} is no kind of term")


def _write_spline(spline: Spline) -> Json:
    curves = {"heights": spline.heights.tolist(), "roughness": spline.roughness.tolist()}
    return {"knots": spline.knots.tolist(), "period": spline.period, **curves}


def _read_spline(written: Json) -> Spline:
    return Spline(
        floats(written["knots"]), written["period"], floats(written["heights"]), floats(written["roughness"])
    )
