"""The sections of a ranking's page."""

from xml.etree.ElementTree import Element

from modelsel._assessing.race import Standing
from modelsel._assessing.ranking import Ranked
from modelsel._interfaces.quoting import discreet
from modelsel._report import ranking_words as words
from modelsel._report.chart import COLOURS, GREY, Axis
from modelsel._report.markup import Content, aside, table, tag

_WIDTH, _HEIGHT, _MARGIN = 300, 18, 16


def content(ranked: Ranked) -> tuple[str, list[Element]]:
    """Give the title and the sections."""
    (header, *cells), standings = words.table(ranked), [each for _, each in words.in_order(ranked)]
    axis = _axis(ranked)
    rows: list[list[Content]] = [
        [*row[:3], _interval(axis, each), *row[3:]] for row, each in zip(cells, standings, strict=True)
    ]
    ticks = (tag("text", text, x=at, y=_HEIGHT - 5, text_anchor="middle") for at, text in axis.ticks())
    return f"{len(rows)} models of {ranked.target}, compared", [
        aside(words.caption(ranked)),
        tag("p", words.verdict(ranked), class_="verdict"),
        *(tag("p", discreet(warning), class_="warning") for warning in ranked.warnings),
        table([*header[:3], _strip(*ticks), *header[3:]], rows),
        tag("p", words.expectation(ranked)),
        *map(aside, words.remarks(ranked)),
    ]


def _axis(ranked: Ranked) -> Axis:
    """Span the intervals, but let no model that is far behind squeeze the close ones."""
    gaps = [each.difference for each in ranked.standings.values() if not each.fault]
    runner_up = sorted(gaps, key=lambda each: each.value)[:2][-1]
    low = min(each.low for each in gaps)
    farthest = max(ranked.size, 4 * runner_up.high, -2 * low)
    return Axis(
        [max(low, -farthest), min(max(each.high for each in gaps), farthest)], _MARGIN, _WIDTH - _MARGIN
    )


def _interval(axis: Axis, standing: Standing) -> Element:
    zero, middle, gap = axis(0), _HEIGHT / 2, standing.difference
    marks = [tag("line", x1=zero, x2=zero, y1=0, y2=_HEIGHT, stroke=GREY)]
    if standing.fault:
        return _strip(*marks)
    colour, at = COLOURS[0 if standing.is_contender else 1], axis(gap.value)
    marks.append(
        tag("line", x1=axis(gap.low), x2=axis(gap.high), y1=middle, y2=middle, stroke=colour, stroke_width=2)
    )
    if at < _WIDTH - _MARGIN:
        return _strip(*marks, tag("ellipse", cx=at, cy=middle, rx=4, ry=4, fill=colour))
    arrow = f"{at},{middle - 4} {at + 9},{middle} {at},{middle + 4}"  # it lies beyond the axis
    return _strip(*marks, tag("polygon", points=arrow, fill=colour))


def _strip(*marks: Element) -> Element:
    return tag("svg", *marks, width=_WIDTH, height=_HEIGHT, class_="strip", aria_hidden="true")
