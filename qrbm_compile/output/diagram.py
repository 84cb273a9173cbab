"""A stage's circuit as a text diagram, with symbols for its angles."""

import cirq

from qrbm_compile.compiled import TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.choices import Stage

MAX_GATES = 3000


def circuit_text(group: TileGroup, stage: Stage = "native", *, width: int | None = None) -> str:
    """The diagram, cut between gates into bands of about `width` characters."""
    circuit, order = drawable(group, stage)
    diagram = circuit.to_text_diagram(qubit_order=order)
    length = max(map(len, diagram.splitlines()))
    lines = [line.ljust(length) for line in diagram.splitlines()]
    gaps = [at for at, column in enumerate(zip(*lines, strict=True)) if set(column) <= set("─ ")]
    margin = start = max(line.find(": ") for line in lines) + 2
    bands = []
    while start < length:
        ahead = [at + 1 for at in gaps if at > start + 2] or [length]
        room = start + (width or length) - margin
        stop = max((at for at in ahead if at <= room), default=ahead[0])
        bands.append("\n".join((line[:margin] + line[start:stop]).rstrip() for line in lines))
        start = stop
    return "\n\n".join(bands)


def drawable(group: TileGroup, stage: Stage) -> tuple[cirq.Circuit, list[cirq.Qid]]:
    """The circuit and the order in which to draw its qubits, unless it is too large to draw."""
    template, qubits = group.stages.at(stage)
    if (gates := len(template.gates)) > MAX_GATES:
        raise QRBMError(
            f"The {stage} circuit has {gates:,} gates, and a drawing holds {MAX_GATES:,}. "
            "Draw a smaller shape, or lower max_qubits."
        )
    # Cirq would sort the qubits by name, which puts the hidden units before the visibles.
    return group.circuit(stage), [qubits[wire] for wire in template.wires]
