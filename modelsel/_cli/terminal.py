"""Writing to the terminal. Names from a user's file stay text: no markup and no control characters."""

import json
import math
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from modelsel._report.text import aligned, printable

if TYPE_CHECKING:
    import pandas as pd


def say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def remark(*lines: str) -> None:
    """Say something on standard error, which leaves standard output to the result."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def say_table(rows: Iterable[Iterable[object]]) -> None:
    say(*aligned(rows))


def say_json(table: "pd.DataFrame") -> None:
    print(json.dumps(by_label(table)))


def by_label(table: "pd.DataFrame") -> dict[str, Any]:
    """Give an object for each row. pandas' own JSON keeps 15 places, which leaves few digits of a small number."""
    finite = table.replace([math.inf, -math.inf], math.nan)
    labels = [": ".join(map(str, key)) if isinstance(key, tuple) else key for key in table.index]
    return dict(finite.astype(object).where(finite.notna(), None).set_axis(labels).to_dict(orient="index"))
