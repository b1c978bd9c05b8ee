"""Tables written as text, and respelt."""

import pandas as pd


def csv(table, **options):
    return table.to_csv(index=False, lineterminator=options.pop("lineterminator", "\n"), **options)


def with_line(table, position, line, **options):
    lines = csv(table, **options).splitlines()
    return "\n".join([*lines[:position], line, *lines[position:]])


def with_cell(table, column, text, row=4):
    return table.assign(**{column: table[column].astype(object).mask(table.index == row, text)})


def spelt(table, form, marks=",.", columns=("area", "price")):
    """`marks` are those for thousands and for decimals."""
    swap = str.maketrans(",.", marks)
    return table.assign(**{name: [form.format(x).translate(swap) for x in table[name]] for name in columns})


def assert_same_rows(rows, clean):
    for part, expected in ((rows.X, clean.X), (rows.y.to_frame(), clean.y.to_frame())):
        pd.testing.assert_frame_equal(
            part.reset_index(drop=True).rename(columns=str.lower), expected.reset_index(drop=True), rtol=1e-12
        )
