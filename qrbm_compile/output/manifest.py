"""The manifest of a folder of circuits: what each file and bit is, and how tiles combine."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qrbm_compile.compiled import CompiledLayer, Stage, Tile, TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.output.report import unit_names

NAME = "manifest.json"
FORMAT = "qrbm-compile circuits"
VERSION = 1

Entry = dict[str, Any]

SWEEP_RULE = (
    "A template's sweep runs tile by tile and row by row: point k is row k % rows of tile "
    "k // rows. Each file holds the points from the first of its 'points' up to the second."
)
VALUES_RULE = (
    "A values file has a line for each tile. Its 'values' follow the template's 'symbols', and are "
    "null where an input enters. The k-th of the template's 'input_gates' turns by the angle t = "
    "offset[k] + gain[k] * arcsin(sqrt(x)), where x in [0, 1] is that gate's 'input', counted from "
    "the tile's first. A gate with one symbol takes t. One with three is the PhasedXZ gate equal "
    "to cos(t/2) * 'cos' + sin(t/2) * 'sin', each matrix given as [real part, imaginary part]."
)


def layer_entry(number: int, layer: CompiledLayer, *, has_rows: bool) -> Entry:
    entry = {
        "layer": number,
        "kind": layer.kind.name,
        "shape": layer.source.shape,
        "exact_inputs": has_rows and number > 1,
        "bound": layer.bound,
        "factors": layer.factors,
    }
    if layer.factors == 1:
        return entry | {"combine": "A unit's output is the share of ones of its bit."}
    rule, constants = layer.kind.combine_in_words()
    known = "With p[f] the share of ones of a unit's bit in its tile of factor f, the output is"
    return entry | {"combine": f"{known} {rule}.", **constants}


def template_entry(group: TileGroup, stage: Stage) -> Entry:
    template, qubits = group.stages.at(stage)
    return {
        "input_qubits": [str(qubits[wire]) for wire in template.inputs],
        "output_qubits": [str(qubits[wire]) for wire in template.measured],
        "symbols": group.symbols(stage),
    }


def tile_entries(group: TileGroup) -> list[Entry]:
    names = unit_names(group.kind.source)
    return [
        {
            "tile": number,
            "inputs": (tile.visible.start, tile.visible.stop),
            "units": (tile.units.start, tile.units.stop),
            "factor": tile.factor,
            "bits": names[tile.units],
        }
        for number, tile in enumerate(group)
    ]


class InputGates:
    """The gates of a template that inputs turn, for those who fill in its symbols themselves."""

    def __init__(self, group: TileGroup, stage: Stage) -> None:
        self.group, self.stage = group, stage
        self.template = group.stages.at(stage)[0]
        # NaN in one input at a time shows which angles depend on it, whatever the weights.
        probes = np.where(np.eye(group.stages.example.shape[0]), np.nan, 0)
        reached = np.isnan(self._angles(next(iter(group)), probes))[:, self.template.slots]
        self.places, self.inputs = np.nonzero(reached.T)  # A place counts among the slots.
        self.slots = np.array(self.template.slots)[self.places]

    def entries(self) -> list[Entry]:
        symbols = np.reshape(self.group.symbols(self.stage), (len(self.template.slots), -1))
        merged = {gate.slot: gate.local for gate in self.template.gates}
        entries = []
        for place, slot, source in zip(self.places, self.slots, self.inputs.tolist(), strict=True):
            entries.append({"symbols": symbols[place].tolist(), "input": source})
            if local := merged[slot]:
                entries[-1] |= {"cos": _parts(local.fixed), "sin": _parts(local.turned)}
        return entries

    def line(self, number: int, tile: Tile) -> str:
        """One tile's line in a values file."""
        known = tile.values(np.zeros(self.group.kind.shape[0]), self.stage)
        values = known.reshape(len(self.template.slots), -1).round(12).astype(object)
        values[self.places] = None
        ends = np.repeat([[0.0], [1.0]], tile.visible.stop - tile.visible.start, axis=1)
        offset, at_one = self._angles(tile, ends)[:, self.slots]
        gain = (at_one - offset) / (np.pi / 2)
        fields = {"tile": number, "offset": offset.tolist(), "gain": gain.round(12).tolist()}
        return json.dumps(fields | {"values": values.ravel().tolist()}) + "\n"

    def _angles(self, tile: Tile, X: Any) -> Any:
        piece = self.group.kind.piece(tile.visible, tile.units, tile.part)
        return piece.textbook_angles(X) if self.stage == "textbook" else piece.logical_angles(X)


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
