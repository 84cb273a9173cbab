"""A map of the chip: its calibration, the qubits of each copy, and where the units sit."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import cycle, islice
from math import ceil, sqrt
from typing import NamedTuple

import cirq
import matplotlib
import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba_array
from matplotlib.patches import Patch

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.output.costs import TemplateReport
from qrbm_compile.target import Target

MOST_QUBITS_SHOWN = 160  # Of a larger chip, the map shows those nearest to the circuit.
DENSE = 8  # With more couplers per qubit, the unused ones would hide the used ones.
MOST_NAMES = 64  # In the key below the map.

_MAP_POINTS = 580, 460  # About the width and height of the map.
_PALETTES = {
    "Couplers: gate error": ["#16355e", "#6f7f95", "#e8710a"],
    "Qubits: readout error": ["#ffffff", "#e0e0e0", "#9a9a9a"],  # Pale, since labels lie on it.
}
_COUPLERS, _QUBITS = _PALETTES
_COPY_COLOURS = 0.3 + 0.7 * matplotlib.colormaps["Set3"]([0, 2, 3, 5, 6, 4, 7, 11, 9])

Places = Mapping[int, Floats]


class QubitNames(NamedTuple):
    """What sits on the qubits in the first tile of a template, numbered as in the whole layer."""

    start: list[tuple[str, cirq.Qid]]
    end: list[tuple[str, cirq.Qid]]

    @classmethod
    def of(cls, template: TemplateReport) -> "QubitNames":
        tile = next(iter(template.group))
        names = tile.source.unit_names
        inputs = [
            (f"v{i}", qubit) for i, qubit in zip(tile.visible, tile.input_qubits, strict=True)
        ]
        in_layer = {names[bit]: names[unit] for bit, unit in enumerate(tile.units)}
        start, end = (
            [(in_layer[name], qubit) for name, qubit in units]
            for units in (template.start[len(inputs) :], template.end)
        )
        return cls(inputs + start, end)


def draw_chip(axes: Axes, template: TemplateReport, target: Target) -> None:
    """Draw the chip with the template's first tile on it."""
    native = template.group.stages.native
    pairs = {(min(gate.wires), max(gate.wires)) for gate in native.gates if len(gate.wires) == 2}
    graph = _shown(target, native.wires, pairs)
    places = _places(graph, target)
    points = np.array([places[qubit] for qubit in graph])
    diameter = min(34.0, 0.68 * (_MAP_POINTS / (np.ptp(points, axis=0) + 1)).min())
    figures, coloured = target.calibration, target.calibrated and not target.ideal

    couplers = [index for index, pair in enumerate(target.couplers) if graph.has_edge(*pair)]
    busy = np.array([target.couplers[index] in pairs for index in couplers])
    colours = _colours(axes, _COUPLERS, coloured * figures.coupler_error[couplers])
    colours[:, 3] = np.where(busy, 1, 0.5)
    crowding = max(1, len(pairs) / len(native.wires) - 0.5) ** 1.2
    widths = np.where(busy, 0.22 / crowding, 0.06) * diameter
    ends = [[places[end] for end in target.couplers[index]] for index in couplers]
    axes.add_collection(LineCollection(ends, linewidths=widths, colors=colours, zorder=1))
    if template.copies > 1:
        _shade_copies(axes, template, places, diameter)

    used = np.isin(list(graph), native.wires)
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=(np.where(used, 1, 0.45) * diameter) ** 2,
        c=_colours(axes, _QUBITS, coloured * figures.readout_error.mean(axis=1)[list(graph)]),
        edgecolors=np.where(used, "black", "0.6").tolist(),
        linewidths=0.8,
        zorder=2,
    )
    qubit_places = {target.qubits[index]: places[index] for index in graph}
    _label_units(axes, QubitNames.of(template), qubit_places, diameter)
    _label_qubits(axes, target, places, diameter)
    axes.update_datalim([points.min(axis=0) - 0.5, points.max(axis=0) + 0.5])
    axes.margins(0.01)
    axes.set_aspect("equal")
    cropped = f" ({len(graph):,} of {len(target.qubits):,} qubits shown)"
    title = "Black: where a unit starts. Red: where it is measured"
    axes.set_title(title + cropped * (len(graph) < len(target.qubits)), fontsize=11)


def key_entries(template: TemplateReport, names: Mapping[str, str]) -> list[Patch]:
    """The key to the map: each copy's colour and units, then the `names` of the other labels."""
    labels = QubitNames.of(template)
    measured = [label for label, _ in labels.end]

    def named(label: str) -> str:
        return f"{label} = {plain(names[label])}" if label in names else label

    entries: list[Patch] = []
    unexplained = {label for label, _ in labels.start + labels.end}
    if template.copies > 1:
        for units, colour in zip(np.reshape(measured, (template.copies, -1)), cycle(_COPY_COLOURS)):
            text = f"Copy {len(entries) + 1}: {', '.join(map(named, units))}"
            entries.append(Patch(color=colour, label=plain(text, 40)))
        unexplained.difference_update(measured)
    texts = [named(label) for label in names if label in unexplained]
    if len(texts) > MOST_NAMES:
        texts[MOST_NAMES - 1 :] = [f"and {len(texts) - MOST_NAMES + 1:,} more"]
    return entries + [Patch(visible=False, label=text) for text in texts]


def plain(text: str, most: int = 24) -> str:
    """Users' text on one short line, with nothing that would break an SVG file."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else text[: most - 1] + "…"


def _shown(target: Target, used: Collection[int], pairs: Iterable[tuple[int, int]]) -> nx.Graph:
    graph = nx.empty_graph(used if _is_dense(target) else len(target.qubits))
    graph.add_edges_from(pairs if _is_dense(target) else target.couplers)
    if len(graph) <= MOST_QUBITS_SHOWN and isinstance(target.qubits[0], cirq.GridQubit):
        return graph
    # Without coordinates, a piece that the circuit does not reach has no place on the map.
    nearest = (qubit for ring in nx.bfs_layers(graph, used) for qubit in ring)
    return graph.subgraph(islice(nearest, max(MOST_QUBITS_SHOWN, len(used))))


def _is_dense(target: Target) -> bool:
    return len(target.couplers) > DENSE * len(target.qubits)


def _places(graph: nx.Graph, target: Target) -> Places:
    """Positions at which neighbours are about 1 apart."""
    qubits = {index: target.qubits[index] for index in sorted(graph)}
    grid = {i: (q.col, -q.row) for i, q in qubits.items() if isinstance(q, cirq.GridQubit)}
    if len(grid) == len(qubits):
        return {index: np.array(place) for index, place in grid.items()}
    if all(abs(a - b) == 1 for a, b in graph.edges):  # A line, folded to fill the page.
        length = ceil(sqrt(1.5 * len(qubits)))
        rows = {index: divmod(rank, length) for rank, index in enumerate(qubits)}
        return {i: np.array([length - 1 - c if r % 2 else c, -r]) for i, (r, c) in rows.items()}
    if _is_dense(target):
        return dict(nx.circular_layout(graph, scale=max(1, len(graph) / (2 * np.pi))))
    if lattice := _in_rows(graph, qubits):
        return lattice
    # Pieces that are not connected lie a little farther apart than any two qubits that are.
    hops = dict(nx.shortest_path_length(graph))
    apart = 1 + max(max(row.values()) for row in hops.values())
    layout = nx.kamada_kawai_layout(graph, {a: dict.fromkeys(graph, apart) | hops[a] for a in hops})
    unit = np.median([np.linalg.norm(layout[a] - layout[b]) for a, b in graph.edges])
    return {index: place / unit for index, place in layout.items()}


def _in_rows(graph: nx.Graph, qubits: Mapping[int, cirq.Qid]) -> Places | None:
    """The places on a lattice that is numbered row by row, as IBM's are, or None on others."""
    number = {index: getattr(qubit, "x", 0) for index, qubit in qubits.items()}

    def step(a: int, b: int) -> complex:
        gap = number[b] - number[a]
        return complex(gap if abs(gap) == 1 else -1j * np.sign(gap))

    places = {min(graph): 0j}
    for a, b in nx.bfs_edges(graph, min(graph)):
        places[b] = places[a] + step(a, b)
    distinct = len(set(places.values())) == len(graph)
    if distinct and all(places[b] - places[a] == step(a, b) for a, b in graph.edges):
        return {index: np.array([place.real, place.imag]) for index, place in places.items()}
    return None


def _shade_copies(axes: Axes, template: TemplateReport, places: Places, diameter: float) -> None:
    """Lay a band of colour under the qubits and couplers of each copy."""
    for copy, colour in zip(template.group.stages.copies, cycle(_COPY_COLOURS)):
        spans = {(gate.wires[0], gate.wires[-1]) for gate in copy.native.gates}
        lines = [[places[a], places[b] + 1e-3] for a, b in spans]  # A line needs some length.
        style = {"linewidths": 1.28 * diameter, "capstyle": "round", "zorder": 0}
        axes.add_collection(LineCollection(lines, colors=colour, **style))  # type: ignore[arg-type]


def _colours(axes: Axes, title: str, errors: Floats) -> Floats:
    """Colours and their bar. The scale is logarithmic, or one dead qubit would bleach the rest."""
    if not errors.any():
        return to_rgba_array(_PALETTES[title][1]).repeat(len(errors), axis=0)
    low, high = errors[errors > 0].min() / 1.1, errors.max() * 1.1
    palette = LinearSegmentedColormap.from_list(title, _PALETTES[title])
    scale = ScalarMappable(LogNorm(low, high), palette)
    key = axes.figure.colorbar(scale, ax=axes, shrink=0.55, aspect=35, pad=0.03, fraction=0.02)
    key.ax.set_title(title.replace(" ", "\n"), fontsize=9, loc="left")
    key.minorticks_off()
    ticks = np.geomspace(low, high, 4).tolist()
    key.set_ticks(ticks, labels=[f"{tick:.2%}" for tick in ticks], fontsize=9)
    return np.asarray(scale.to_rgba(np.maximum(errors, low)))


def _label_units(
    axes: Axes, labels: QubitNames, places: Mapping[cirq.Qid, Floats], diameter: float
) -> None:
    start, end = defaultdict(list), {qubit: [unit] for unit, qubit in labels.end}
    for unit, qubit in labels.start:  # A unit that starts late may follow another on its qubit.
        start[qubit].append(unit)
    for units, side, colour, weight in (start, 1, "black", None), (end, -1, "#b2182b", "bold"):
        for qubit, names in units.items():
            axes.annotate(
                text := ",".join(names),
                places[qubit].tolist(),
                (0, 0.19 * side * diameter * (qubit in start and qubit in end)),
                textcoords="offset points",
                ha="center",
                va="center",
                size=diameter * min(0.38, 1.35 / len(text)),
                color=colour,
                weight=weight,
            )


def _label_qubits(axes: Axes, target: Target, places: Places, diameter: float) -> None:
    """Label a grid by its rows and columns, and any other chip by its qubits' names."""
    if all(isinstance(target.qubits[index], cirq.GridQubit) for index in places):
        axes.spines[:].set_visible(False)
        axes.set(xlabel="column", ylabel="row")
        axes.yaxis.set_major_formatter(lambda y, _: f"{0 - y:.0f}")
        axes.locator_params(integer=True, nbins=15, min_n_ticks=1)
        axes.tick_params(length=0, labelcolor="0.4")
        return
    axes.set_axis_off()
    for index, place in places.items():
        axes.annotate(
            plain(str(target.qubits[index]), 12),
            place.tolist(),
            (0.42 * diameter,) * 2,
            textcoords="offset points",
            size=0.25 * diameter,
            color="0.35",
            bbox={"color": "white", "alpha": 0.8, "pad": 0},
            parse_math=False,
        )
