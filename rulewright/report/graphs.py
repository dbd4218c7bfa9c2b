"""The pruned network and the semantic network, in layers ordered by barycentres (Sugiyama, Tagawa and Toda, 1981)."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.path import Path

from rulewright.grammar import model as m
from rulewright.grammar.html.listing import COLOURS
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves, walk
from rulewright.report.drawing import GREY, PALE, WIDE, canvas, fit, width_of
from rulewright.report.tree import box

MOST_VERTICES = 28  # in a layer
ROW = 23


class Vertex(NamedTuple):
    layer: int
    name: Any
    kind: str = ""


class Arc(NamedTuple):
    source: Vertex
    target: Vertex
    colour: str
    width: float


@dataclass(frozen=True)
class Graph:
    """`weights` say which vertices a full layer keeps, and `fills` give some a colour."""

    headings: Sequence[str]
    arcs: Sequence[Arc]
    weights: Mapping[Vertex, float]
    fills: Mapping[Vertex, str]


def pruned_network(links: Iterable[tuple[str, str, float]]) -> Graph:
    """The links, which come layer by layer. Biases are left out."""
    links = list(links)
    # The bias is named so as to differ from every input, by trailing underscores if need be.
    biases = [source for source, _, _ in links if source.rstrip("_") == "bias"]
    bias = max(biases, key=len, default=None)
    sources, depths = {source for source, _, _ in links}, dict[str, int]()
    for source, target, _ in links:
        depths[target] = max(depths.get(target, 1), depths.get(source, 0) + 1)
    last = max(depths.values())
    vertices = {name: Vertex(depths.get(name, 0) if name in sources else last, name) for name in (*sources, *depths)}
    kept = [(vertices[source], vertices[target], weight) for source, target, weight in links if source != bias]
    largest: dict[int, float] = defaultdict(float)
    for start, _, weight in kept:
        largest[start.layer] = max(largest[start.layer], abs(weight))
    arcs = [Arc(a, b, COLOURS[w < 0], 0.6 + 2.2 * abs(w) / (largest[a.layer] or 1)) for a, b, w in kept]
    weights = Counter(vertex for arc in arcs for vertex in arc[:2]) + Counter(vertices[name] for name in depths)
    return Graph(["inputs", *["hidden units"] * (last - 1), "outputs"], arcs, weights, {})


def semantic_network(
    rulebook: Rulebook, decision: m.Decision, colours: Mapping[m.Value, str], sizes: Sequence[int]
) -> Graph:
    """What each rule reads and what it gives. A path leads from an attribute to each rule that `mentions` it."""

    def read(*nodes: m.Node) -> list[Vertex]:
        found = [
            Vertex(0, node.relation, "relation") if isinstance(node, m.Atom) else named(node.name)
            for node in walk(*nodes)
            if isinstance(node, m.Atom | m.Name)
        ]
        return list(dict.fromkeys(found))

    def named(name: str) -> Vertex:
        is_working = name in rulebook.scores or name in rulebook.lets
        return Vertex(
            int(is_working), name, "decision" if name in rulebook.decisions or name in rulebook.outputs else ""
        )

    arcs, weights, fills = [], dict[Vertex, float](), {}
    for at, leaf in enumerate(leaves(decision)):
        rule, outcome, colour = Vertex(2, leaf.name), Vertex(3, leaf.outcome), colours[leaf.outcome]
        computed = [leaf.outcome] if isinstance(leaf.outcome, m.Node) else []
        arcs += [
            *(Arc(each, rule, GREY, 0.7) for each in read(*leaf.conditions, *computed)),
            Arc(rule, outcome, colour, 1.3),
        ]
        weights[rule], fills[outcome] = sizes[at] if sizes else leaf.support or 0, colour
    for score in dict.fromkeys(arc.source for arc in arcs if arc.source.layer == 1):
        inside, waiting = {score: None}, [score]
        while waiting:
            new = [each for each in read(rulebook.derived[waiting.pop().name]) if each not in inside]
            inside |= dict.fromkeys(new)
            waiting += [each for each in new if each.layer == 1]
        arcs += [Arc(each, score, GREY, 0.7) for each in inside if each.layer == 0]
    weights = dict[Vertex, float](Counter(vertex for arc in arcs for vertex in arc[:2])) | weights
    return Graph(["inputs", "scores", "rules", "outcomes"], arcs, weights, fills)


def draw(graph: Graph) -> Figure:
    everything: dict[int, list[Vertex]] = defaultdict(list)
    for vertex in sorted(graph.weights, key=lambda vertex: vertex.layer):
        everything[vertex.layer].append(vertex)
    layers = []
    for vertices in everything.values():
        kept = set(sorted(vertices, key=lambda vertex: -graph.weights[vertex])[:MOST_VERTICES])
        layers.append([vertex for vertex in vertices if vertex in kept])
    shown = {vertex for layer in layers for vertex in layer}
    arcs = _routed([arc for arc in graph.arcs if arc.source in shown and arc.target in shown], layers)
    height = ROW * max(map(len, layers))
    ys = _arranged(layers, arcs, height)

    room = (WIDE - 8) / len(layers) - 50
    labels = {v: fit(f"{v.name} ({v.kind})" if v.kind else v.name, room + 25 * (v.layer == 0)) for v in shown}
    widths = [max(60, *(width_of(labels[vertex]) + 14 for vertex in layer if vertex in shown)) for layer in layers]
    gap = (WIDE - 8 - sum(widths)) / max(1, len(layers) - 1)
    figure, axes = canvas(WIDE, height + 34)
    x, sides = 4.0, {}
    for layer, width in zip(layers, widths):
        level, layer = layer[0].layer, [vertex for vertex in layer if vertex in shown]
        sides[level], total = (x, x + width), len(everything[level])
        axes.text(x + width / 2, 10, graph.headings[level], color=GREY, ha="center", size=8)
        if total > len(layer):
            axes.text(x + width / 2, 22, f"{len(layer)} of {total:,}", color=GREY, ha="center", size=8)
        for vertex in layer:
            fill = to_rgba(graph.fills[vertex], 0.25) if vertex in graph.fills else PALE
            box(axes, x, ys[vertex] - 9, width, 18, fill)
            axes.text(x + width / 2, ys[vertex] + 3.3, labels[vertex], ha="center")
        x += width + gap
    paths = []
    for source, target, _, _ in arcs:
        (_, left), (right, _) = sides[source.layer], sides[target.layer]
        bend = [((left + right) / 2, ys[vertex]) for vertex in (source, target)]
        end = right if target in shown else sides[target.layer][1]
        points = [(left, ys[source]), *bend, (right, ys[target]), (end, ys[target])]
        paths.append(Path(points, [Path.MOVETO, *[Path.CURVE4] * 3, Path.LINETO]))
    strokes = [to_rgba(arc.colour, 0.65 if len(arcs) < 100 else 0.35) for arc in arcs]
    lines = PathCollection(paths, facecolors="none", edgecolors=strokes, linewidths=[arc.width for arc in arcs])
    axes.add_collection(lines, autolim=False)
    return figure


def _routed(arcs: Sequence[Arc], layers: list[list[Vertex]]) -> list[Arc]:
    """The arcs, with a place added to each layer that one crosses, lest it seem to enter a vertex there."""
    found = []
    for arc in arcs:
        start = arc.source
        for layer in layers:
            if arc.source.layer < layer[0].layer < arc.target.layer:
                passing = Vertex(layer[0].layer, arc.source, "passing")
                if passing not in layer:
                    layer.append(passing)
                    found.append(arc._replace(source=start, target=passing))
                start = passing
        found.append(arc._replace(source=start))
    return found


def _arranged(layers: list[list[Vertex]], arcs: Sequence[Arc], height: float) -> dict[Vertex, float]:
    """The height of each vertex: evenly spread, in an order that puts each near its neighbours."""
    near = defaultdict(list)
    for source, target, _, _ in arcs:
        near[source].append(target)
        near[target].append(source)

    def spread(layer: list[Vertex]) -> dict[Vertex, float]:
        return {vertex: 30 + height * (at + 0.5) / len(layer) for at, vertex in enumerate(layer)}

    ys = {vertex: y for layer in layers for vertex, y in spread(layer).items()}
    for layer in layers * 3:
        ys |= spread(sorted(layer, key=lambda vertex: fmean(ys[each] for each in near[vertex] or [vertex])))
    return ys
