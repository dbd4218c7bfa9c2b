"""The decision requirements diagram: inputs along the bottom, and each decision above all that it requires."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from lxml import etree

from rulewright.interchange.xml import Element

NAMESPACES = {
    "dmndi": "https://www.omg.org/spec/DMN/20191111/DMNDI/",
    "dc": "http://www.omg.org/spec/DMN/20180521/DC/",
    "di": "http://www.omg.org/spec/DMN/20180521/DI/",
}
WIDTH, HEIGHT = 180, 80  # of a decision, as modellers draw a new one
INPUT_HEIGHT = 45
GAP, MARGIN = 40, 100
LAYER_HEIGHT = 200


class Link(NamedTuple):
    """A requirement, and the ids of the nodes at its ends."""

    id: str
    source: str
    target: str


def draw(root: Element, nodes: Sequence[str], links: Sequence[Link]) -> None:
    """Add a diagram of these nodes, each of which comes after those that it requires."""
    sources: dict[str, list[str]] = {node: [] for node in nodes}
    for link in links:
        sources[link.target].append(link.source)
    corners = _corners(sources)
    heights = {node: INPUT_HEIGHT if node.startswith("input") else HEIGHT for node in nodes}
    page = _add(_add(root, "dmndi:DMNDI"), "dmndi:DMNDiagram", id="diagram")
    for node, (x, y) in corners.items():
        shape = _add(page, "dmndi:DMNShape", id=f"{node}_shape", dmnElementRef=node)
        _add(shape, "dc:Bounds", x=x, y=y, width=WIDTH, height=heights[node])
    for link in links:
        edge = _add(page, "dmndi:DMNEdge", id=f"{link.id}_edge", dmnElementRef=link.id)
        (from_x, from_y), (to_x, to_y) = corners[link.source], corners[link.target]
        # Arrows arrive spread along the lower edge, in the order in which they start.
        starts = sorted(corners[source][0] for source in sources[link.target])
        share = (starts.index(from_x) + 1) / (len(starts) + 1)
        _add(edge, "di:waypoint", x=from_x + WIDTH // 2, y=from_y)
        _add(edge, "di:waypoint", x=to_x + round(share * WIDTH), y=to_y + HEIGHT)


def _corners(sources: dict[str, list[str]]) -> dict[str, tuple[int, int]]:
    """Each node's top left corner. Within a layer, nodes lie in the order of the middles of what they require."""
    depths: dict[str, int] = {}
    layers: dict[int, list[str]] = {}
    for node, required in sources.items():
        depths[node] = max((depths[each] + 1 for each in required), default=0)
        layers.setdefault(depths[node], []).append(node)
    widest, top = max(map(len, layers.values())), max(layers)
    corners: dict[str, tuple[int, int]] = {}
    for depth, layer in sorted(layers.items()):
        layer.sort(key=lambda node: fmean([corners[each][0] for each in sources[node]] or [0]))
        left = MARGIN + (widest - len(layer)) * (WIDTH + GAP) // 2
        for position, node in enumerate(layer):
            corners[node] = left + position * (WIDTH + GAP), MARGIN + (top - depth) * LAYER_HEIGHT
    return corners


def _add(parent: Element, name: str, **attributes: object) -> Element:
    prefix, _, local = name.partition(":")
    return etree.SubElement(parent, f"{{{NAMESPACES[prefix]}}}{local}", {k: str(x) for k, x in attributes.items()})
