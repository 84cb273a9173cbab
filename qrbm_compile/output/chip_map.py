"""A map of the chip: its calibration, the parts that a circuit uses, and where units sit."""

from collections.abc import Collection, Iterable
from itertools import islice
from math import ceil, sqrt
from typing import Any

import cirq
import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.report import TemplateReport
from qrbm_compile.target import Target

MOST_QUBITS_SHOWN = 160  # Of a larger chip, those nearest to the circuit.
DENSE = 8  # Couplers per qubit. Past this, unused parts would hide the used ones.

_MAP_POINTS = 390  # About the height of the map.
_FADED = 0.3
_PALE = LinearSegmentedColormap.from_list("pale", ["white", "#cfe3f3", "#6aaed6"])  # Under text.
_END_COLOUR = "#b2182b"


def draw_chip(axes: Axes, template: TemplateReport, target: Target) -> None:
    native = template.group.stages.native
    used = set(native.wires)
    pairs = {(min(gate.wires), max(gate.wires)) for gate in native.gates if len(gate.wires) == 2}
    graph = _shown(target, used, pairs)
    places = _places(graph, target)
    points = np.array([places[qubit] for qubit in graph])
    diameter = min(34.0, 0.66 * _MAP_POINTS / (np.ptp(points, axis=0) / (1.25, 1) + 1).max())

    couplers = [index for index, pair in enumerate(target.couplers) if graph.has_edge(*pair)]
    busy = np.array([target.couplers[index] in pairs for index in couplers], dtype=bool)
    lines = LineCollection(
        [[places[end] for end in target.couplers[index]] for index in couplers],
        linewidths=np.where(busy, 0.2, 0.07) * diameter,
        colors="0.35",
        zorder=1,
    )
    axes.add_collection(lines)
    active = np.isin(list(graph), list(used))
    dots = axes.scatter(
        *points.T,
        s=(np.where(active, 1, 0.45) * diameter) ** 2,
        c="#dde6f0",
        edgecolors=np.where(active, "black", "0.6"),
        linewidths=0.8,
        zorder=2,
    )
    if couplers:
        lines.set_alpha(np.where(busy, 1, _FADED))  # type: ignore[arg-type]
    if target.calibrated and not target.ideal:
        readout = target.calibration.readout_error.mean(axis=1)[list(graph)]
        _colour(axes, lines, target.calibration.coupler_error[couplers], "plasma", "coupler")
        _colour(axes, dots, readout, _PALE, "readout")

    index = {qubit: number for number, qubit in enumerate(target.qubits)}
    start, end = ({index[q]: unit for unit, q in ends} for ends in (template.start, template.end))
    style: dict[str, Any] = {"ha": "center", "va": "center", "textcoords": "offset points"}
    for units, side, colour, weight in (start, 1, "black", None), (end, -1, _END_COLOUR, "bold"):
        for qubit, unit in units.items():
            shift = 0.19 * side * diameter * (qubit in start and qubit in end)
            size = diameter * min(0.36, 1.25 / len(unit))
            axes.annotate(
                unit, places[qubit], (0, shift), c=colour, weight=weight, size=size, **style
            )
    _frame(axes, graph, target, places)
    part = f"\n{len(graph):,} of {len(target.qubits):,} qubits shown"
    axes.set_title(
        "Units start at the black labels and are measured at the red"
        + part * (len(graph) < len(target.qubits)),
        fontsize=11,
    )


def _shown(target: Target, used: Collection[int], pairs: Iterable[tuple[int, int]]) -> nx.Graph:
    dense = len(target.couplers) > DENSE * len(target.qubits)
    graph = nx.empty_graph(sorted(used) if dense else len(target.qubits))
    graph.add_edges_from(pairs if dense else target.couplers)
    if len(graph) <= MOST_QUBITS_SHOWN:
        return graph
    nearest = (qubit for ring in nx.bfs_layers(graph, sorted(used)) for qubit in ring)
    return graph.subgraph(islice(nearest, max(MOST_QUBITS_SHOWN, len(used))))


def _places(graph: nx.Graph, target: Target) -> dict[int, Floats]:
    """Positions at which neighbours are about 1 apart."""
    qubits = {index: target.qubits[index] for index in sorted(graph)}
    grid = {i: (q.col, -q.row) for i, q in qubits.items() if isinstance(q, cirq.GridQubit)}
    if len(grid) == len(qubits):
        return {index: np.array(place, dtype=float) for index, place in grid.items()}
    if all(abs(a - b) == 1 for a, b in graph.edges):  # A line, folded to fill the page.
        length = ceil(sqrt(1.5 * len(qubits)))
        rows = {index: divmod(rank, length) for rank, index in enumerate(qubits)}
        return {i: np.array([length - 1 - c if r % 2 else c, -r]) for i, (r, c) in rows.items()}
    if len(target.couplers) > DENSE * len(target.qubits):
        return dict(nx.circular_layout(graph, scale=max(1, len(graph) / (2 * np.pi))))
    # Pieces that are not connected lie a little farther apart than any two qubits that are.
    hops = dict(nx.shortest_path_length(graph))
    apart = 1 + max(max(row.values()) for row in hops.values())
    layout = nx.kamada_kawai_layout(graph, {a: dict.fromkeys(graph, apart) | hops[a] for a in hops})
    unit = np.median([np.linalg.norm(layout[a] - layout[b]) for a, b in graph.edges])
    return {index: place / unit for index, place in layout.items()}


def _colour(axes: Axes, parts: Any, errors: Floats, palette: Any, name: str) -> None:
    """Colour by error, on a logarithmic scale so that one dead part does not bleach the others."""
    if not errors.any():
        return
    low, high = errors[errors > 0].min() / 1.1, errors.max() * 1.1
    parts.set(array=np.maximum(errors, low), cmap=palette, norm=LogNorm(low, high))
    scale = ScalarMappable(parts.norm, parts.cmap)
    bar = axes.figure.colorbar(scale, ax=axes, shrink=0.6, aspect=35, pad=0.01, fraction=0.03)
    bar.set_label(f"{name} error")
    bar.ax.minorticks_off()
    bar.set_ticks(ticks := np.geomspace(low, high, 4), labels=[f"{t:.2%}" for t in ticks])


def _frame(axes: Axes, graph: nx.Graph, target: Target, places: dict[int, Floats]) -> None:
    """Say which qubit is which: by row and column on a grid, and otherwise by name."""
    (left, bottom), (right, top) = np.min([*places.values()], 0), np.max([*places.values()], 0)
    axes.set(xlim=(left - 0.7, right + 0.7), ylim=(bottom - 0.7, top + 0.7), aspect="equal")
    if all(isinstance(target.qubits[index], cirq.GridQubit) for index in graph):
        axes.spines[:].set_visible(False)
        axes.set(xlabel="column", ylabel="row")
        axes.yaxis.set_major_formatter(lambda y, _: f"{0 - y:.0f}")
        axes.locator_params(integer=True, nbins=15, min_n_ticks=1)
        axes.tick_params(length=0, labelcolor="0.4")
        return
    axes.set_axis_off()
    for index, (x, y) in places.items():
        name = plain(str(target.qubits[index]), 12)
        size = float(np.clip(90 / (1 + top - bottom), 3, 8))
        axes.text(x + 0.22, y + 0.28, name, size=size, color="0.35", parse_math=False)


def plain(text: str, most: int = 24) -> str:
    """Users' text on one short line, with nothing that would break an SVG file."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return text if len(text) <= most else text[: most - 1] + "…"
