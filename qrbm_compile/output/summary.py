"""A report in words and tables, for a terminal or a notebook."""

from collections.abc import Iterator, Sequence

import cirq

from qrbm_compile.output.costs import Costs, LayerReport, TemplateReport
from qrbm_compile.output.counts import Counts
from qrbm_compile.support.blocks import Block, Heading, Table
from qrbm_compile.support.words import counted, percent, priced

MOST_UNITS_LISTED = 32

_TOTALS = "circuits", "qubits", "2q gates", "longest", "signal", "output error", "mitigation"


def describe(report: Costs) -> Iterator[Block]:
    """Each layer in detail, then the totals and warnings, last so that they stay on the screen."""
    for number, layer in enumerate(report.layers, start=1):
        yield Heading(f"Layer {number}: {_title(layer)} on {report.target.name}")
        if layer.weights < layer.shape[0] * layer.shape[1]:
            yield f"In use: {counted(layer.units, 'unit')} and {counted(layer.weights, 'weight')}."
        if layer.circuits > 1:
            yield _tiling(layer)
        if layer.bound:
            yield f"The tolerance costs a total variation distance of at most {layer.bound:.3g}."
        for template in layer.templates:
            if layer.circuits > 1:
                n, m = template.shape
                yield Heading(f"{counted(template.circuits, 'tile')} of {n}×{m}")
            yield from _template(template)
    rows = [
        [f"{n}: {_title(layer)}", *_totals(layer), report.mitigation]
        for n, layer in enumerate(report.layers, 1)
    ]
    if len(rows) > 1:
        rows.append(["all", *_totals(report), report.mitigation])
    yield Heading("Totals for one row of inputs")
    yield Table(("layer", *_TOTALS), rows, "<>>>>>><")
    yield from _remarks([report])


def compare(reports: Sequence[Costs]) -> Iterator[Block]:
    """One model on several targets."""
    rows = [
        [each.target.name, each.target.gate, *_totals(each), each.mitigation] for each in reports
    ]
    yield Heading("Totals for one row of inputs")
    yield Table(("target", "gate", *_TOTALS), rows, "<<>>>>>><")
    yield from _remarks(reports)


def chosen_layers(
    reports: Sequence[Costs], layer: int | None
) -> list[tuple[Costs, int, LayerReport]]:
    """Each report's layers with their numbers from 1; or only the layer of this number."""
    return [
        (report, number, each)
        for report in reports
        for number, each in enumerate(report.layers, start=1)
        if layer in (None, number) and each.templates
    ]


def caption(report: Costs, number: int) -> str:
    """The words above a picture of a layer's commonest template."""
    layer = report.layers[number - 1]
    text = (
        f"Layer {number}: {_title(layer)} on {report.target.name}, signal {percent(layer.signal)}, "
        f"output error {layer.output_error:.3f}"
    )
    tile = ". One {}×{} tile of {:,}".format(*layer.commonest.shape, layer.circuits)
    return text + tile * (layer.circuits > 1)


def _title(layer: LayerReport) -> str:
    return "{}×{} {}".format(*layer.shape, layer.kind)


def microseconds(nanoseconds: float) -> str:
    return f"{nanoseconds / 1000:,.1f} µs"


def _totals(part: Costs | LayerReport) -> list[str]:
    counts = (f"{count:,}" for count in (part.circuits, part.qubits, part.two_qubit_gates))
    duration, error = microseconds(part.duration_ns), f"{part.output_error:.3f}"
    return [*counts, duration, percent(part.signal), error]


def _remarks(reports: Sequence[Costs]) -> Iterator[str]:
    yield from dict.fromkeys(map(_meaning, reports))
    yield from map(_price, reports)
    yield from dict.fromkeys(note for each in reports for note in each.notes)
    yield from (f"Warning: {warning}" for each in reports for warning in each.warnings)


def _meaning(report: Costs) -> str:
    kept = "their units' joint distribution" if report.joint else "each unit's own probability"
    meaning = f"Circuits give {kept} (joint={report.joint})."
    if not report.program.network.input_width:
        meaning = "A machine's output error is the mean absolute error of E[v], E[h] and E[v·h]."
    return f"{meaning} The output error is predicted for {counted(report.shots, 'shot')} a circuit."


def _price(report: Costs) -> str:
    plan = report.plan
    rows = f" of {counted(report.rows, 'row')}" if report.program.network.input_width else ""
    return (
        f"On {report.target.name}, a run{rows} with those shots costs "
        f"{priced(plan.cost, plan.unit)}, in {counted(plan.jobs, 'job')}."
    )


def _tiling(layer: LayerReport) -> str:
    shots = layer.run.shots
    cost = (
        f"Tiled into {layer.circuits:,} circuits: {layer.circuits * shots:,} shots per row "
        f"at {shots:,} each."
    )
    if layer.slices == 1:
        lost = ", which loses correlations between circuits" * layer.run.joint
        return f"{cost} Only the units are split{lost}."
    shot_noise = (
        f"Their shot noise compounds to a standard error of up to {layer.stderr:.3f} (one "
        f"circuit's is {0.5 / shots**0.5:.3f}), beside what earlier layers hand on."
    )
    return (
        f"{cost} Each output is a product over {layer.slices:,} slices of the visibles, from "
        f"{layer.layer.factors:,} circuits. {shot_noise} Device noise compounds to a signal of "
        f"{percent(layer.signal)}."
    )


def _template(template: TemplateReport) -> Iterator[Block]:
    rows = [
        [stage, *(f"{n:,}" for n in (c.qubits, c.two_qubit_gates, c.two_qubit_depth)), _gates(c)]
        for stage, c in template.stages.items()
    ]
    yield Table(("stage", "qubits", "2q gates", "2q depth", "gates"), rows, "<>>><")
    faults = template.faults
    copies = f"{template.copies} side by side, " * (template.copies > 1)
    frames = f", in {template.frames} Pauli frames" * (template.frames > 1)
    yield (
        f"Construction: {copies}{template.construction}{frames}. "
        f"Lasts {microseconds(faults.duration_ns)}. "
        f"A shot has a fault with probability {percent(faults.error)} "
        f"(faults per shot: gates {faults.gates:.3f}, idling {faults.idling:.3f}, "
        f"readout {faults.readout:.3f})."
    )
    yield f"Start: {_places(template.start)}"
    yield f"End: {_places(template.end)}"


def _gates(counts: Counts) -> str:
    kinds = ", ".join(f"{count:,} {name}" for name, count in counts.gates.items())
    plain = counts.two_qubit_cost == counts.two_qubit_gates
    return kinds if plain else f"{kinds} (worth {counts.two_qubit_cost:,} CNOTs)"


def _places(places: Sequence[tuple[str, cirq.Qid]]) -> str:
    cells = [f"{unit}={str(qubit).replace(', ', ',')}" for unit, qubit in places]
    if len(cells) > MOST_UNITS_LISTED:
        cells[3:-3] = [f"… {len(cells) - 6:,} more …"]
    return " ".join(cells)
