"""Elements of a page. Text is escaped when the tree is written, so no name from a file can become markup."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from modelsel._report.text import printable

Content = Element | str


def tag(name: str, /, *content: Content, **attributes: object) -> Element:
    """Make an element. In an attribute's name, a last underscore is dropped and the others are hyphens."""
    element = Element(
        name, {key.rstrip("_").replace("_", "-"): str(each) for key, each in attributes.items()}
    )
    for item in content:
        if isinstance(item, Element):
            element.append(item)
        else:  # no element has text after a child
            element.text = printable(item)
    return element


def table(header: Sequence[Content], rows: Sequence[Sequence[Content]]) -> Element:
    """Make a table. The header's last cell spans any columns that are left. A row of one cell is a heading."""
    width = max(map(len, [header, *rows]))

    def heading(cells: Sequence[Content]) -> Element:
        last = tag("th", cells[-1], colspan=width - len(cells) + 1)
        return tag("tr", *(tag("th", cell) for cell in cells[:-1]), last)

    body = (heading(row) if len(row) == 1 else tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", *([heading(header)] if header else []), *body), class_="scroll")


def aside(text: str) -> Element:
    return tag("p", text, class_="aside")


def bar(share: float) -> Element:
    return tag("div", tag("div", style=f"width:{share:.1%}"), class_="bar")


def figure(caption: str, *content: Element) -> Element:
    return tag("figure", tag("figcaption", caption), *content)
