"""HTML and SVG as trees, so that text from the input can never become markup."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from planner.report.wording import printable


def element(tag: str, *children: Element | str, **attributes: str | float) -> Element:
    """`class_` is `class`, and `text_anchor` is `text-anchor`."""
    node = Element(tag)
    for name, value in attributes.items():
        text = printable(value) if isinstance(value, str) else f"{value:.6g}"
        node.set(name.rstrip("_").replace("_", "-"), text)
    for child in children:
        if not isinstance(child, str):
            node.append(child)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + printable(child)
        else:
            node.text = (node.text or "") + printable(child)
    return node


def svg(width: float, height: float, label: str, *children: Element) -> Element:
    box = f"0 0 {width:.6g} {height:.6g}"
    return element("svg", *children, width=width, height=height, viewBox=box, aria_label=label)
