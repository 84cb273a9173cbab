"""A program as a folder of files that other tools run: circuits, or templates with sweeps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from pathlib import Path
from typing import get_args

import cirq
import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile import __version__
from qrbm_compile.compiled import CompiledNetwork, Tile, TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import check_inputs
from qrbm_compile.ir.arrays import Floats, check_count
from qrbm_compile.output import manifest
from qrbm_compile.output.costs import Costs
from qrbm_compile.output.formats import FORMATS, Format
from qrbm_compile.output.manifest import Entry
from qrbm_compile.passes import bind
from qrbm_compile.support.choices import FileFormat, Stage
from qrbm_compile.support.files import PathLike, atomic, check_writable
from qrbm_compile.target import Target
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.price import GooglePrice, JobSize
from qrbm_compile.target.spelling import choose

# Per folder. Either of the last two comes to about 4 GB as text.
MAX_FILES = 100_000
MAX_GATES = 20_000_000
MAX_VALUES = 250_000_000
JOB = JobLimits()  # A sweep file fits one.
_BATCH = 256  # Circuits whose text is made together.


def export(
    program: CompiledNetwork,
    folder: PathLike,
    X: ArrayLike | None = None,
    *,
    format: FileFormat = "cirq",
    stage: Stage = "native",
    sweep: bool = False,
    frames: bool = False,
    shots: int = 1000,
    classes: Sequence[object] | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> list[Entry]:
    """Write a program's circuits and their manifest, and return the manifest's list of files.

    Args:
        X: Rows of inputs in [0, 1]. Later layers get the exact outputs of earlier ones. Without
            rows, a network is written as templates with the values of their weights.
        format: "cirq" (JSON), "qasm" or "proto" (Quantum Engine's).
        sweep: Write templates and sweeps, as "proto" always does, and not a file per circuit.
        frames: Write each Pauli frame as a tile of its own, and not only the first.
        shots: The repetitions in a "proto" sweep.
        classes: The names of the last layer's units, for the manifest.
        overwrite: Replace a folder that holds nothing but an earlier export.
        progress: Is called with the circuits written so far and their total.
    """
    format = choose(format, get_args(FileFormat), "format")
    sweep = sweep or FORMATS[format].circuits is None
    shots = check_count(shots, "shots", most=JOB.shots)
    X = None if X is None else check_inputs(X, program.network.as_network().input_width)
    if classes is not None and len(classes) != program.layers[-1].outputs:
        raise QRBMError(f"There are {len(classes)} classes for {program.layers[-1].outputs} units.")
    # Circuits that take no inputs are ready as they are.
    rows = int(program.network.input_width == 0) if X is None else len(X)
    if frames and not (rows and stage == "native"):
        raise QRBMError("Pauli frames need the native stage, and rows of inputs (--input).")
    tiles = {group: len(group) * (group.frames if frames else 1) for group in program.groups}
    _check_request(tiles, format, stage, rows, sweep=sweep, shots=shots)
    check_folder(folder, overwrite=overwrite)
    with atomic(folder, overwrite=overwrite) as draft:
        draft.mkdir()
        writers = _writers(format, stage, program.target)
        writer = _Writer(draft, writers, stage, rows, sweep, shots, tiles, progress)
        layers, costs = [], Costs(program, shots, max(rows, 1))
        for number, (layer, inputs) in enumerate(program.exact_inputs(X), start=1):
            layers.append(manifest.layer_entry(number, layer, has_rows=rows > 0))
            for index, group in enumerate(layer.groups, start=1):
                name = f"layer{_padded(number, len(program.layers))}-template{index}"
                writer.group(name, layers[-1], group, inputs)
        fields = {
            "written_by": f"qrbm-compile {__version__}",
            "target": program.target.name,
            "file_format": format,
            "stage": stage,
            "joint": program.joint,
            "measurement_key": bind.MEASUREMENT_KEY,
            "rows": rows,
            "classes": None if classes is None else tuple(map(str, classes)),
            "notes": [*costs.warnings, *costs.notes, *writer.notes],
        }
        lists = {"templates": writer.templates, "tiles": writer.tiles, "files": writer.files}
        manifest.write(draft, {**fields, "layers": layers, **lists})
        check_folder(folder, overwrite=overwrite)  # Files may have arrived in the meantime.
    return writer.files


def check_folder(folder: PathLike, *, overwrite: bool) -> None:
    """Refuse a path where an export could cost a file that no export wrote."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise QRBMError(f"{folder} is a file. Name a folder for the circuits.")
    if folder.resolve() == Path.cwd():
        raise QRBMError("The circuits need a folder of their own, not the current one.")
    if folder.exists():
        ours = manifest.listed_files(folder)
        if others := sorted(p.name for p in folder.iterdir() if p.name not in ours or p.is_dir()):
            raise QRBMError(
                f"{folder} holds files that are not from an earlier export, such as {others[0]}, "
                "so it is never replaced. Choose another folder."
            )
    check_writable(folder, overwrite=overwrite)


def _writers(format: str, stage: Stage, target: Target) -> Format:
    if (format, stage) == ("qasm", "native") and target.qiskit_target is not None:
        from qrbm_compile.output.qiskit_qasm import qiskit_format  # Qiskit is optional.

        return qiskit_format(target.qiskit_target)
    return FORMATS[format]


def _check_request(
    tiles: dict[TileGroup, int], format: str, stage: Stage, rows: int, *, sweep: bool, shots: int
) -> None:
    if format == "proto" and stage != "native":
        raise QRBMError(f"Quantum Engine's format holds only the native stage, not {stage}.")
    if sweep and FORMATS[format].sweep is None:
        raise QRBMError(f"The format {format} has no sweeps. The formats cirq and proto have.")
    if rows and not sweep:
        files = rows * sum(tiles.values())
        gates = rows * sum(n * len(group.stages.at(stage)[0].gates) for group, n in tiles.items())
        if files > MAX_FILES or gates > MAX_GATES:
            raise QRBMError(
                f"That would be {files:,} files of {gates:,} gates in all, and the limits are "
                f"{MAX_FILES:,} and {MAX_GATES:,}. Give fewer rows, or ask for sweeps (--sweep or "
                "--format proto), which hold many circuits in one file."
            )
        return
    values = max(rows, 1) * sum(n * len(group.symbols(stage)) for group, n in tiles.items())
    files = rows * sum(tiles.values()) // (JOB.shots // shots)
    if values > MAX_VALUES or files > MAX_FILES:
        files = max(files, values // JOB.values)
        raise QRBMError(
            f"That would be {values:,} angles in {files:,} files or more, and the limits are "
            f"{MAX_VALUES:,} and {MAX_FILES:,}. Give fewer rows or shots, "
            "or take one tile at a time from Program.layers."
        )


@dataclass
class _Writer:
    """Writes one group of tiles after another, and keeps the manifest's entries for them."""

    folder: Path
    format: Format
    stage: Stage
    rows: int
    sweep: bool
    shots: int
    counts: dict[TileGroup, int]  # Of tiles, with their frames if those are written.
    progress: Callable[[int, int], None] | None
    templates: list[Entry] = field(default_factory=list)
    tiles: list[Entry] = field(default_factory=list)
    files: list[Entry] = field(default_factory=list)
    done: int = 0

    @property
    def notes(self) -> list[str]:
        if not self.rows:
            return [manifest.VALUES_RULE]
        notes = [manifest.EXACT_INPUTS_RULE] if self.files[-1]["exact_inputs"] else []
        return [*notes, manifest.SWEEP_RULE] if self.sweep else notes

    def group(self, name: str, layer: Entry, group: TileGroup, X: ArrayLike | None) -> None:
        origin = {"layer": layer["layer"], "template": name}
        self.templates.append(origin | manifest.template_entry(group, self.stage))
        self.tiles += (
            origin | manifest.tile_entry(number, *each)
            for number, each in enumerate(self._tiles(group))
        )
        circuit, symbols = group.circuit(self.stage), group.symbols(self.stage)
        written: Iterable[Entry]
        if self.rows and not self.sweep:
            written = self._circuits(name, group, circuit, X)
        else:
            template = self._write(name, self.format.template(circuit, symbols), content="template")
            self.files.append(template | origin | {"exact_inputs": False})
            written = self._sweeps(name, group, X) if self.rows else [self._values(name, group)]
        origin["exact_inputs"] = layer["exact_inputs"]
        self.files += (entry | origin for entry in written)

    def _circuits(
        self, name: str, group: TileGroup, circuit: cirq.Circuit, X: ArrayLike | None
    ) -> Iterator[Entry]:
        assert self.format.circuits
        fill = self.format.circuits(circuit, group.symbols(self.stage))
        points = self._points(group, X)
        batches = iter(lambda: list(islice(points, _BATCH)), [])
        for point, text in enumerate(text for batch in batches for text in fill(np.array(batch))):
            tile, row = divmod(point, self.rows)
            place = _padded(tile, self.counts[group] - 1), _padded(row, self.rows - 1)
            stem = "{}-tile{}-row{}".format(name, *place)
            yield self._write(stem, text, content="circuit", tile=tile, row=row)

    def _sweeps(self, name: str, group: TileGroup, X: ArrayLike | None) -> Iterator[Entry]:
        assert self.format.sweep
        symbols, total = group.symbols(self.stage), self.counts[group] * self.rows
        circuit = group.circuit()
        shape = len(circuit.all_qubits()), len(circuit), 0, len(group.symbols())
        whole = JobSize(*shape, bits=len(circuit[-1].qubits), rows=total, shots=self.shots)
        most = JOB.largest(whole, GooglePrice()).rows
        points = self._points(group, X)
        for start in range(0, total, most):
            stop = min(start + most, total)
            values = np.array(list(islice(points, stop - start)))
            sweep = bind.sweep(symbols, values)
            stem = f"{name}-sweep{_padded(start // most, (total - 1) // most)}"
            data = self.format.sweep(sweep, self.shots)
            yield self._write(stem, data, content="sweep", points=(start, stop))

    def _values(self, name: str, group: TileGroup) -> Entry:
        path = self.folder / f"{name}-values.jsonl"
        self.templates[-1]["input_gates"] = manifest.input_gates(next(iter(group)), self.stage)
        with path.open("w") as file:
            for number, tile in enumerate(group):
                file.write(manifest.values_line(number, tile, self.stage))
                self._tick()
        return {"file": path.name, "content": "values"}

    def _points(self, group: TileGroup, X: ArrayLike | None) -> Iterator[Floats]:
        """The values of the symbols, tile by tile and row by row."""
        most = max(1, JOB.values // len(group.symbols(self.stage)))
        batches = [None] if X is None else np.split(X, range(most, self.rows, most))
        for tile, frame in self._tiles(group):
            for batch in batches:
                for values in tile.values(batch, self.stage, frame=frame):
                    self._tick()
                    yield values

    def _tiles(self, group: TileGroup) -> Iterator[tuple[Tile, int]]:
        return product(group, range(self.counts[group] // len(group)))

    def _write(self, stem: str, data: bytes, **facts: object) -> Entry:
        (self.folder / (stem + self.format.suffix)).write_bytes(data)
        return {"file": stem + self.format.suffix, **facts}

    def _tick(self) -> None:
        self.done += 1
        if self.progress:
            self.progress(self.done, max(self.rows, 1) * sum(self.counts.values()))


def _padded(number: int, largest: int) -> str:
    """So that names sort in the order in which the files are run."""
    return str(number).zfill(len(str(largest)))
