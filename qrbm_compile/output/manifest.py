"""The manifest of a folder of circuits: what each file and bit is, and how tiles combine."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qrbm_compile.compiled import CompiledLayer, Tile, TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.template import NativeTemplate
from qrbm_compile.support.choices import Stage

NAME = "manifest.json"
FORMAT = "qrbm-compile circuits"
VERSION = 2

Entry = dict[str, Any]

EXACT_INPUTS_RULE = (
    "Files with 'exact_inputs' take the exactly evaluated outputs of the layer before."
)
SWEEP_RULE = (
    "A template's sweep runs tile by tile and row by row: point k is row k % rows of tile "
    "k // rows. Each file holds the points from the first of its 'points' up to the second."
)
VALUES_RULE = (
    "A values file has a line for each tile. Its 'values' follow the template's 'symbols', and are "
    "null where an input enters. The k-th of the template's 'input_gates' turns by the angle t = "
    "offset[k] + gain[k] * arcsin(sqrt(x)), where x in [0, 1] is that gate's 'input', counted from "
    "the tile's first, or in its 'input_list' if it has one. "
    "A gate with one symbol takes t. One with three is the PhasedXZ gate equal "
    "to cos(t/2) * 'cos' + sin(t/2) * 'sin', each matrix given as [real part, imaginary part]."
)


def layer_entry(number: int, layer: CompiledLayer, *, has_rows: bool) -> Entry:
    entry = {
        "layer": number,
        "kind": layer.source.kind,
        "shape": layer.source.shape,
        "exact_inputs": has_rows and number > 1,
        "bound": layer.bound,
        "factors": layer.factors,
    }
    if len(layer.units) < layer.outputs:
        entry["units_in_use"] = layer.units.tolist()
    if layer.factors == 1:
        return entry | {"combine": "A unit's output is the share of ones of its bit."}
    rule, constants = layer.kind.combine_in_words(layer.source)
    known = "With p[f] the share of ones of a unit's bit in its tile of factor f, the output is"
    alone = " A unit with a single factor has the output p[0]." * (1 in layer.slices)
    return entry | {"combine": f"{known} {rule}.{alone}", **constants}


def template_entry(group: TileGroup, stage: Stage) -> Entry:
    template, qubits = group.stages.at(stage)
    return {
        "input_qubits": [str(qubits[wire]) for wire in template.inputs],
        "output_qubits": [str(qubits[wire]) for wire in template.measured],
        "construction": group.stages.construction.name,
        "symbols": group.symbols(stage),
    }


def tile_entry(number: int, tile: Tile, frame: int) -> Entry:
    visible, units, names = tile.visible.tolist(), tile.units.tolist(), tile.source.unit_names
    return {
        "tile": number,
        "inputs": (min(visible, default=0), max(visible, default=-1) + 1),
        **({} if tile.source.mask is None else {"input_list": visible}),
        "units": (min(units), max(units) + 1),
        "factor": tile.factor,
        "frame": frame,
        "bits": [names[unit] for unit in units],
    }


def input_gates(tile: Tile, stage: Stage) -> list[Entry]:
    """The gates of a template that inputs turn, for those who fill in its symbols themselves."""
    template, symbols = tile.stages.at(stage)[0], _by_gate(stage, tile.symbols(stage))
    angles, visible = tile.angles(stage), tile.visible.tolist()
    if tile.source.mask is None:
        sources = (angles.inputs - min(visible, default=0)).tolist()
    else:  # Each input gate is on the wire that carries its input, and wires are never shared.
        logical = tile.stages.textbook if stage == "textbook" else tile.stages.logical
        wire = {gate.slot: gate.wires[-1] for gate in logical.gates}
        sources = [logical.inputs.index(wire[slot]) for slot in angles.slots.tolist()]
    entries = []
    for place, source in zip(_places(tile, stage), sources, strict=True):
        entries.append({"symbols": symbols[place].tolist(), "input": source})
        if isinstance(template, NativeTemplate):
            cos, sin = list(template.symbolic.values())[place].unitary.in_frame(0)
            entries[-1] |= {"cos": _parts(cos), "sin": _parts(sin)}
    return entries


def values_line(number: int, tile: Tile, stage: Stage) -> str:
    """One tile's line in a values file."""
    width, angles = tile.kind.shape(tile.source)[0], tile.angles(stage)
    values = _by_gate(stage, tile.values(np.zeros(width), stage)).round(12).astype(object)
    values[_places(tile, stage)] = None
    offset, gain = angles.offset[angles.slots].tolist(), angles.gain.tolist()
    fields = {"tile": number, "offset": offset, "gain": gain, "values": values.ravel().tolist()}
    return json.dumps(fields) + "\n"


def _by_gate(stage: Stage, per_symbol: Any) -> Any:
    return np.reshape(per_symbol, (-1, 3 if stage == "native" else 1))


def _places(tile: Tile, stage: Stage) -> list[int]:
    """Where the input gates stand among the gates that have symbols."""
    return list(np.searchsorted(tile.stages.at(stage)[0].slots, tile.angles(stage).slots).tolist())


def write(folder: Path, fields: Mapping[str, Any]) -> None:
    """Write the manifest with one entry of each list on a line, which suits eyes and grep alike."""

    def text(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
        return json.dumps(value)

    fields = {"format": FORMAT, "version": VERSION, **fields}
    lines = ",\n".join(f' "{key}": {text(value)}' for key, value in fields.items())
    (folder / NAME).write_text(f"{{\n{lines}\n}}\n")


def listed_files(folder: Path) -> set[str]:
    """The files that a manifest of ours accounts for; none, if the folder has no such manifest."""
    try:
        manifest = json.loads((folder / NAME).read_bytes())
        if manifest["format"] != FORMAT:
            return set()
        if manifest["version"] <= VERSION:
            return {NAME, *(entry["file"] for entry in manifest["files"])}
    except (OSError, ValueError, LookupError, TypeError):
        return set()
    raise QRBMError(f"{folder} was written by a newer qrbm-compile. Choose another folder.")


def _parts(matrix: Any) -> list[Any]:
    return list((np.array([matrix.real, matrix.imag]).round(15) + 0.0).tolist())
