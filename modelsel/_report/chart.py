"""Small SVG charts, so that a report needs no plotting library and no script."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Floats
from modelsel._report.markup import tag
from modelsel._report.ticks import Ticker, round_numbers

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
GREY = "#b5bec6"
_WIDTH, _HEIGHT = 330, 235
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, _WIDTH - 20, 8, _HEIGHT - 40
_LONGEST_LABEL = 34


class Axis:
    """Maps the range of `values` to the pixels from `start` to `end`."""

    def __init__(self, values: ArrayLike, start: float, end: float) -> None:
        low, high = float(np.min(values)), float(np.max(values))
        margin = max(0.04 * (high - low), 1e-9 * abs(high)) or 1.0
        self._range, self._pixels = (low - margin, high + margin), (start, end)

    def __call__(self, values: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(values, dtype=float), self._range, self._pixels)).round(1)

    def ticks(self, ticker: Ticker = round_numbers) -> list[tuple[float, str]]:
        """Return the pixel and the text of each tick."""
        return [(float(self(value)), text) for value, text in ticker(*self._range)]


class Chart:
    """Axes that hold all of `x` and `y`. Draw on it, then take `svg`."""

    def __init__(
        self, x: ArrayLike, y: ArrayLike, x_label: str, y_label: str, x_ticker: Ticker = round_numbers
    ) -> None:
        self._x, self._y = Axis(x, _LEFT, _RIGHT), Axis(y, _BOTTOM, _TOP)
        described = f"{_short(y_label)} by {_short(x_label)}"
        self.svg = tag("svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=described)
        for at, text in self._x.ticks(x_ticker):
            self.svg.append(tag("line", x1=at, x2=at, y1=_TOP, y2=_BOTTOM, class_="grid"))
            self.svg.append(tag("text", text, x=at, y=_BOTTOM + 14, text_anchor="middle"))
        for at, text in self._y.ticks():
            self.svg.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=at, y2=at, class_="grid"))
            self.svg.append(tag("text", text, x=_LEFT - 4, y=at + 3, text_anchor="end"))
        across, up = (_LEFT + _RIGHT) / 2, (_TOP + _BOTTOM) / 2
        self.svg.append(tag("text", _short(x_label), x=across, y=_HEIGHT - 8, text_anchor="middle"))
        turned = f"translate(10 {up}) rotate(-90)"
        self.svg.append(tag("text", _short(y_label), transform=turned, text_anchor="middle"))

    def line(self, x: ArrayLike, y: ArrayLike, colour: str = COLOURS[0]) -> None:
        self.svg.append(tag("polyline", points=self._points(x, y), stroke=colour))

    def band(self, x: Floats, lower: Floats, upper: Floats, colour: str) -> None:
        outline = self._points(np.append(x, np.flip(x)), np.append(lower, np.flip(np.asarray(upper))))
        self.svg.append(tag("polygon", points=outline, fill=colour, class_="band"))

    def dots(self, x: ArrayLike, y: ArrayLike, *, colour: str | None = None) -> None:
        style = {"style": f"fill:{colour}"} if colour else {}
        for across, up in zip(self._x(x), self._y(y), strict=True):
            self.svg.append(tag("circle", cx=across, cy=up, r=2.5, **style))

    def bars(self, x: Floats, lower: Floats, upper: Floats) -> None:
        for across, low, high in zip(self._x(x), self._y(lower), self._y(upper), strict=True):
            self.svg.append(tag("line", x1=across, x2=across, y1=low, y2=high, stroke=COLOURS[0]))

    def _points(self, x: ArrayLike, y: ArrayLike) -> str:
        return " ".join(f"{across},{up}" for across, up in zip(self._x(x), self._y(y), strict=True))


def legend(names: Sequence[str]) -> Element:
    pairs = zip(names, COLOURS, strict=False)
    return tag(
        "p", *(tag("span", name, style=f"border-color:{colour}") for name, colour in pairs), class_="legend"
    )


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
