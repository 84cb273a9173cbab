"""A layer's jobs and their meaning on disk, so that any later compiler can finish the run.

steps/000000.npz holds a `LayerWork`: its arrays, and the rest as Cirq's JSON. The values of its
third job are in steps/000000.2.npz, and are read only when that job's turn comes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import cirq
import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.planning import Plan
from qrbm_compile.runtime.record.folder import MAX_FILE_BYTES, RunFolder, write_arrays
from qrbm_compile.runtime.work import Batch, LayerWork, Piece
from qrbm_compile.support.archive import read_arrays


class JobGroup(NamedTuple):
    """The jobs that one layer runs on one circuit, for the data or for twins."""

    layer: int
    circuit: cirq.Circuit
    twins: bool
    sizes: Counter[tuple[int, int]]  # How many jobs have each number of rows and shots.


def step_path(folder: RunFolder, step: int) -> Path:
    return folder.path / "steps" / f"{step:06}.npz"


def store_step(path: Path, work: LayerWork) -> None:
    """The file at `path` comes last, so a step that has one is complete."""
    arrays: dict[str, Any] = {}
    templates = {}

    def without_arrays(fields: dict[str, Any], prefix: str) -> dict[str, Any]:
        arrays.update({prefix + k: v for k, v in fields.items() if isinstance(v, np.ndarray)})
        return {name: value for name, value in fields.items() if prefix + name not in arrays}

    for number, (piece, job) in enumerate(zip(work.pieces, work.jobs, strict=True)):
        templates[work.batches[piece.batch].template] = job.circuit, job.symbols
        # Column by column, since most columns are constant and then compress to nothing.
        write_arrays(_values_path(path, number), values=np.asfortranarray(job.values))
    header = without_arrays(vars(work), "layer_") | {
        "batches": [without_arrays(vars(x), f"batch{n}_") for n, x in enumerate(work.batches)],
        "pieces": [without_arrays(vars(x), f"piece{n}_") for n, x in enumerate(work.pieces)],
        "templates": [templates[number] for number in range(len(templates))],
    }
    del header["jobs"]
    write_arrays(path, header=cirq.to_json(header, indent=None).encode(), **arrays)


def load_step(path: Path) -> tuple[LayerWork, list[cirq.Circuit]]:
    """A stored step, and the circuit of each of its templates."""
    with _explained(path):
        arrays = read_arrays(path, max_bytes=MAX_FILE_BYTES)
        owned = defaultdict[str, dict[str, Any]](dict)
        for key, array in arrays.items():
            owner, _, name = key.partition("_")
            owned[owner][name] = array
        header = cirq.read_json(json_text=arrays["header"].item().decode())
        circuits = [circuit for circuit, _ in header["templates"]]
        symbols = [tuple(names) for _, names in header.pop("templates")]
        batches = [Batch(**x, **owned[f"batch{n}"]) for n, x in enumerate(header.pop("batches"))]
        pieces = [Piece(**x, **owned[f"piece{n}"]) for n, x in enumerate(header.pop("pieces"))]
        work = LayerWork(
            **header, **owned["layer"], batches=(*batches,), pieces=(*pieces,), jobs=()
        )

    def job(number: int, piece: Piece) -> Job:
        with _explained(path):
            values = read_arrays(_values_path(path, number), max_bytes=MAX_FILE_BYTES)["values"]
        template = batches[piece.batch].template
        return Job(circuits[template], symbols[template], values.copy("C"), piece.shots)

    return replace(work, jobs=map(job, count(), pieces)), circuits


@contextmanager
def _explained(step: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:  # QRBMError among them.
        raise QRBMError(
            f"A stored step cannot be read ({error}). Delete {step}, and resume with the release "
            "that started the run: it makes the same jobs again, and runs none of them twice."
        ) from None


def _values_path(step: Path, job: int) -> Path:
    return step.with_suffix(f".{job}.npz")


def job_groups(plan: Plan, folder: RunFolder | None = None) -> Iterator[JobGroup]:
    """All that a run sends: the steps that its folder holds, and then the plan's other steps."""
    layers = 1 + max(load.layer for load in plan.workloads)
    paths = takewhile(Path.exists, (step_path(folder, step) for step in count())) if folder else ()
    stored = Counter[tuple[int, int]]()  # Passes, by layer and rows.
    for step, (work, circuits) in enumerate(map(load_step, paths)):
        stored[step % layers, work.rows] += 1
        for number, batch in enumerate(work.batches):
            sizes = Counter((len(x.points), x.shots) for x in work.pieces if x.batch == number)
            yield JobGroup(step % layers, circuits[batch.template], batch.twins, sizes)
    for load in plan.workloads:
        if passes := load.passes - stored[load.layer, load.pass_rows]:
            sizes = replace(load, passes=passes).job_sizes
            yield JobGroup(load.layer, load.circuit, load.twins, sizes)
