"""What surrounds a page's sections, in a file and in a notebook."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, tostring

from modelsel._report.markup import tag

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2630; background: white; max-width: 1040px; margin: 1.5em auto;
  padding: 1px 1em; overflow-wrap: anywhere }
h1 { font-size: 1.6em; margin: 0 } h2 { font-size: 1.15em; margin: 1.4em 0 .2em } p { margin: .4em 0 }
.verdict { font-size: 1.15em; background: #eaf3f9; padding: .6em .8em; margin: .7em 0 }
.warning { background: #fdf1e3; padding: .6em .8em } .aside, th { color: #55626e; font-weight: normal }
.row { display: grid; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)); gap: .6em 1.2em }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)); gap: 0 2em }
.columns { columns: 300px; gap: 1.2em } .columns figure { break-inside: avoid; padding-bottom: 1em }
.columns td:first-child { overflow-wrap: anywhere; min-width: 6em } .columns .bar { width: 5em }
.columns th { font-size: .85em } .columns th:only-child { padding-top: .6em }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { text-align: left; padding: .15em 1em .15em 0; border-bottom: 1px solid #e3e8ec;
  overflow-wrap: break-word; max-width: 20em; font-size: 15px; background: white }
.strip { display: block } .bar { width: 8em } .bar div { height: .7em; background: #0072b2 }
figure { margin: 0; min-width: 0 } figcaption { font-weight: 600 } svg { max-width: 420px }
text { font-size: 10.5px; fill: #55626e } .grid { stroke: #e3e8ec }
polyline { fill: none; stroke-width: 2 } circle { fill: #0072b2; opacity: .5 } .band { opacity: .2 }
.legend span { display: inline-block; border-left: .8em solid; padding: 0 .8em 0 .3em; line-height: 1 }
"""
# A notebook would read text between dollar signs as a formula.
_CLASSES = "modelsel tex2jax_ignore mathjax_ignore"


def as_file(title: str, sections: Iterable[Element]) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        _style(),
    )
    body = tag("body", tag("h1", title), *sections, class_="modelsel")
    return f"<!doctype html>\n{tostring(tag('html', head, body, lang='en'), 'unicode', 'html')}\n"


def as_output(title: str, sections: Iterable[Element]) -> str:
    """Give the page as a notebook's output."""
    return tostring(tag("div", _style(), tag("h1", title), *sections, class_=_CLASSES), "unicode", "html")


def _style() -> Element:
    """Confine every rule to the page, so that a notebook around it keeps its own look."""
    style, rules = Element("style"), re.findall(r"\s*(.+?) (\{.*?\})", _STYLE, re.DOTALL)
    style.text = "\n".join(
        f"{', '.join(f'.modelsel {each}'.removesuffix(' body') for each in names.split(', '))} {rule}"
        for names, rule in rules
    )
    return style
