"""Terms as the user wrote them, before any table is seen."""

import re
from typing import Any

import attrs

INTERCEPT = "Intercept"
NAME = r"[^\W\d][\w.]*"


class Variable(str):
    """A column, or a function of one, which is then its name: `x`, `log(x)` or `x^2`. `factor(x)` is named `x`."""

    source: str
    function: str
    power: float

    def __new__(cls, source: str, function: str = "", power: float = 1.0) -> "Variable":
        name = {"": source, "factor": source, "^": f"{source}^{power:g}"}.get(
            function, f"{function}({source})"
        )
        variable = super().__new__(cls, name)
        variable.source, variable.function, variable.power = source, function, power
        return variable

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.source, self.function, self.power

    @property
    def is_transformed(self) -> bool:
        return self.function not in ("", "factor")

    @property
    def text(self) -> str:
        """As a term must have it."""
        if self.function == "factor":
            return f"factor({quoted(self.source)})"
        return str(Variable(quoted(self.source), self.function, self.power))


Product = tuple[Variable, ...]


@attrs.frozen(kw_only=True)
class Written:
    """One term. A plain term or a product has no `function`, and all random effects have "re".

    Attributes:
        groups: The columns whose combinations are the levels of random effects, the series of `ar1`, or strata.
        slopes: What each level has an effect of. The empty product is the intercept.
        output: The position of its predictor.
    """

    text: str = attrs.field(eq=False)
    function: str = ""
    columns: Product = ()
    by: Variable | None = None
    k: int | None = None
    period: float | None = None
    groups: Product = ()
    slopes: tuple[Product, ...] = ()
    output: int = 0

    @property
    def measured(self) -> Product:
        """The variables that do more than group the rows."""
        return (
            *self.columns,
            *([self.by] if self.by else []),
            *(each for own in self.slopes for each in own),
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The columns of the table that it reads."""
        return tuple(dict.fromkeys(each.source for each in (*self.measured, *self.groups)))

    @property
    def key(self) -> tuple[object, ...]:
        """Terms that share it would fit the same thing."""
        parts = self.columns, self.groups, map(frozenset, self.slopes)
        return self.function, self.by, self.period, *map(frozenset, parts)

    def fits(self, other: "Written") -> bool:
        """Whether this is `other`, but for the options that `other` leaves out."""
        options = {
            name: getattr(other, name) or getattr(self, name) for name in ("by", "k", "period", "groups")
        }
        return self == attrs.evolve(other, **options)


def plain(columns: Product) -> Written:
    return Written(text=":".join(each.text for each in columns), columns=columns)


def random(slopes: tuple[Product, ...], groups: Product) -> Written:
    parts = [plain(each).text for each in slopes if each]
    left = " + ".join(parts or ["1"]) if () in slopes else " + ".join(["0", *parts])
    return Written(text=f"({left} | {plain(groups).text})", function="re", groups=groups, slopes=slopes)


def quoted(name: str) -> str:
    """Write a column's name as a term must have it."""
    return name if re.fullmatch(NAME, name) else "`" + name.replace("`", "``") + "`"
