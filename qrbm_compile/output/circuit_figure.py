"""A circuit as a Matplotlib figure, folded into bands that fit the width of a page."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import cirq
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qrbm_compile.compiled import TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.output.chip_map import plain
from qrbm_compile.output.diagram import circuit_text, drawable
from qrbm_compile.output.figures import SUFFIXES, save_figure
from qrbm_compile.support.choices import Stage
from qrbm_compile.support.files import PathLike, atomic

# Lengths are in inches.
BAND_WIDTH = 9.0
MAX_HEIGHT = 200  # PDF viewers show no larger page.
_WIRE_SPACING = 0.38
_LETTER = 0.07
_FONT_POINTS = 8

Column = list[cirq.Operation]  # Operations of one moment that can be drawn one above another.


def circuit_figure(group: TileGroup, stage: Stage = "native") -> Figure:
    """The first copy in a template. Each band shows the qubits that have a gate in it."""
    stages = group.stages
    first = replace(group, stages=replace(stages, copies=stages.copies[:1]))
    circuit, order = drawable(first, stage)
    bands = list(_bands(_columns(circuit, order)))
    used = [{q for column in band for gate in column for q in gate.qubits} for band in bands]
    height = _WIRE_SPACING * (1 + sum(len(qubits) + 1 for qubits in used))
    margin = 0.2 + _LETTER * max(len(plain(str(qubit))) for qubit in order)
    width = margin + 0.2 + max(3.0, *(sum(map(_width, band)) for band in bands))
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-margin, width - margin), ylim=(height, 0))
    axes.set_axis_off()
    title = "{}×{} {}, {} stage".format(*stages.construction.shape, stages.construction.name, stage)
    if len(stages.copies) > 1:
        title += f": copy 1 of {len(stages.copies)}"
    axes.text(0, 0.7 * _WIRE_SPACING, title, size=10)

    top = 1.5 * _WIRE_SPACING
    for band, qubits in zip(bands, used, strict=True):
        shown = [qubit for qubit in order if qubit in qubits]
        _draw_band(axes, band, {q: top + row * _WIRE_SPACING for row, q in enumerate(shown)})
        top += (len(shown) + 1) * _WIRE_SPACING
    return figure


def save_circuit(
    group: TileGroup, stage: Stage, path: PathLike, *, overwrite: bool = False
) -> None:
    """Write the first copy as a picture, or the whole template as text."""
    if (suffix := Path(path).suffix.lower()) in SUFFIXES:
        figure = circuit_figure(group, stage)
        if suffix != ".svg" and figure.get_figheight() > MAX_HEIGHT:
            raise QRBMError(f"The {stage} circuit is too long for a page. Save it as .svg or .txt.")
        save_figure(figure, path, overwrite=overwrite)
    elif suffix == ".txt":
        with atomic(path, overwrite=overwrite) as draft:
            draft.write_text(circuit_text(group, stage) + "\n", encoding="utf-8")
    else:
        raise QRBMError(f"A circuit goes in a .png, .svg, .pdf or .txt file, which {path} is not.")


def _columns(circuit: cirq.Circuit, order: list[cirq.Qid]) -> Iterator[Column]:
    """Split each moment so that no gate's vertical line crosses another gate."""
    row_of = {qubit: row for row, qubit in enumerate(order)}
    for moment in circuit:
        columns: list[tuple[Column, set[int]]] = []
        for gate in moment:
            rows = [row_of[qubit] for qubit in gate.qubits]
            span = range(min(rows), max(rows) + 1)
            if all(not taken.isdisjoint(span) for _, taken in columns):
                columns.append(([], set()))
            column, taken = next(entry for entry in columns if entry[1].isdisjoint(span))
            column.append(gate)
            taken.update(span)
        yield from (column for column, _ in columns)


def _bands(columns: Iterator[Column]) -> Iterator[list[Column]]:
    band: list[Column] = []
    for column in columns:
        if sum(map(_width, [*band, column])) > BAND_WIDTH:
            yield band
            band = []
        band.append(column)
    yield band


def _symbols(operation: cirq.Operation) -> tuple[str, ...]:
    """The text on each of an operation's qubits. "@" stands for a control."""
    gate = operation.gate
    if isinstance(gate, cirq.PhasedXZGate):
        exponents = gate.x_exponent, gate.z_exponent, gate.axis_phase_exponent
        texts = (str(e) if cirq.is_parameterized(e) else f"{round(e, 2) + 0:g}" for e in exponents)
        return ("PhXZ\n" + " ".join(texts),)
    if cirq.is_measurement(operation):
        return ("M",) * len(operation.qubits)
    if gate == cirq.SQRT_ISWAP:
        return ("√iSWAP",) * 2
    return tuple(cirq.circuit_diagram_info(operation).wire_symbols)


def _width(column: Column) -> float:
    lines = [line for gate in column for text in _symbols(gate) for line in text.splitlines()]
    return 0.16 + _LETTER * max(map(len, lines))


def _draw_band(axes: Axes, band: list[Column], heights: Mapping[cirq.Qid, float]) -> None:
    widths = list(map(_width, band))
    axes.hlines(list(heights.values()), 0, sum(widths), colors="0.55", linewidths=0.8)
    for qubit, y in heights.items():
        name = plain(str(qubit))
        axes.text(-0.06, y, name, ha="right", va="center", size=_FONT_POINTS, parse_math=False)
    left = 0.0
    for column, width in zip(band, widths, strict=True):
        for gate in column:
            _draw_gate(axes, gate, left + width / 2, [heights[qubit] for qubit in gate.qubits])
        left += width


def _draw_gate(axes: Axes, gate: cirq.Operation, x: float, heights: list[float]) -> None:
    if len(heights) > 1 and not cirq.is_measurement(gate):
        axes.plot([x, x], [min(heights), max(heights)], color="black", linewidth=1)
    for text, y in zip(_symbols(gate), heights, strict=True):
        if text == "@":
            axes.plot(x, y, "o", color="black", markersize=5)
        elif text == "X" and len(heights) > 1:
            axes.plot(x, y, "o", color="black", markersize=10, markerfacecolor="white")
            axes.plot(x, y, "+", color="black", markersize=10)
        else:
            fill = "#dbe7f5" if cirq.is_parameterized(gate) else "white"
            box = {"boxstyle": "square,pad=0.3", "facecolor": fill, "linewidth": 0.7}
            axes.text(x, y, text, ha="center", va="center", size=_FONT_POINTS, bbox=box)
