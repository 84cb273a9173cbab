"""A stage's circuit as a drawing in text or SVG, with symbols for its angles."""

from pathlib import Path

import cirq

from qrbm_compile.compiled import TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.support.choices import Stage
from qrbm_compile.support.files import PathLike, atomic

MAX_GATES = 3000
SUFFIXES = ".svg", ".txt"


def circuit_text(group: TileGroup, stage: Stage = "native", *, width: int | None = None) -> str:
    """The diagram, cut between gates into bands of about `width` characters."""
    diagram = _drawer(group, stage).render(horizontal_spacing=3)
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


def circuit_svg(group: TileGroup, stage: Stage = "native") -> str:
    from cirq.contrib.svg.svg import tdd_to_svg

    return tdd_to_svg(_drawer(group, stage)).replace("<svg", '<svg style="background: white"', 1)


def save_circuit(
    group: TileGroup, stage: Stage, path: PathLike, *, overwrite: bool = False
) -> None:
    """Write the diagram to an .svg or a .txt file."""
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise QRBMError(f"A circuit is drawn to an .svg or a .txt file, which {path} is not.")
    drawing = circuit_svg(group, stage) if suffix == ".svg" else circuit_text(group, stage)
    with atomic(path, overwrite=overwrite) as draft:
        draft.write_text(drawing + "\n", encoding="utf-8")


def _drawer(group: TileGroup, stage: Stage) -> cirq.TextDiagramDrawer:
    template, qubits = group.stages.at(stage)
    if (gates := len(template.gates)) > MAX_GATES:
        raise QRBMError(
            f"The {stage} circuit has {gates:,} gates, and a drawing holds {MAX_GATES:,}. "
            "Draw a smaller shape, or lower max_qubits."
        )
    order = [qubits[wire] for wire in template.wires]  # Visibles first, where Cirq sorts by name.
    return group.circuit(stage).to_text_diagram_drawer(qubit_order=order)
