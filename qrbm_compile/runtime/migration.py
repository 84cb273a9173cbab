"""Run folders of format versions 1 and 2, in today's terms.

Both numbered their jobs through the whole run, with the letters a and b for the halves of a job
that was split. Version 2 stored a layer's jobs in steps/ before it sent the first, and took the
rows through the network in several passes if they were many. Version 1 stored no jobs.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import cirq
import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.planning.choice import Order
from qrbm_compile.runtime.job import Job
from qrbm_compile.runtime.records import FORMAT_VERSION, JobRecord, Request, RunRecord
from qrbm_compile.runtime.sweeps import Labels
from qrbm_compile.support.archive import read_arrays, unless_damaged
from qrbm_compile.target.price import JobSize, Price

_MAX_FILE_BYTES = 2**31
_BY_SWEEP_ROW = "rows", "factors", "units", "answers"


def run_fields(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["version"] < FORMAT_VERSION and "project" in stored:
        project = stored.pop("project")
        stored["address"] = {"kind": "engine", "name": project} if project else {}
        stored.pop("rows_per_pass", None)
    return stored


def job_fields(stored: dict[str, Any]) -> dict[str, Any]:
    """Enough to show, fetch and cancel a job. `stored_jobs` finds its layer and its price."""
    if stored["version"] == FORMAT_VERSION:
        return stored
    size = JobSize(0, 0, 0, 0, len(stored["qubits"]), stored["rows"], stored["shots"])
    tag = stored["job_id"]
    return {
        "version": stored["version"],
        "round": 0,
        "layer": 0,
        "sizes": [size._asdict()],
        "cost": 0.0,
        "tag": tag,
        "id": tag and f"{stored['program_id']}/{tag}",
        "dropped": stored.get("split", False),
    }


def stored_request(run: RunRecord, request: Request) -> Request:
    """The run's request as it would be spelt today, where `request` may be that spelling."""
    stored = dict(run.request)
    if run.version == 1:  # Its other options had other defaults.
        compared = "project", "processor", "weights", "data", "shots", "seed"
        return request | {"backend": None} | {key: stored[key] for key in compared}
    if run.version == 2:
        # It stored the default mitigation as None, and the default of twirl as it came out.
        mitigations = (None, "auto", "none") if stored["mitigation"] is None else ()
        defaults: Any = {"mitigation": mitigations, "twirl": (None, not stored["joint"])}
        for key, alike in defaults.items():
            if stored[key] in alike and request[key] in alike:
                stored[key] = request[key]
        if "noise" in stored and str(request.get("noise")).startswith(stored["noise"] or ""):
            stored["noise"] = request.get("noise")  # It told less of a noise model, or nothing.
        return {key: request[key] for key in request.keys() & {"skipped rows"}} | stored
    return stored


def resumed_order(order: Order, run_for: Callable[[Order], RunRecord | None]) -> Order:
    """The command that now means automatic shots meant 1,000 in 0.2.0, and resumes that run."""
    earlier = replace(order, shots=1000)
    if order.shots == "auto" and order.budget is None and (run := run_for(earlier)):
        return earlier if run.version == 2 and run.request["shots"] == 1000 else order
    return order


def check_resumable(path: Path, run: RunRecord) -> None:
    if run.version == 1:
        raise QRBMError(
            f"{path} holds a run that qrbm-compile 0.1.0 left unfinished. That release did not "
            "store its circuits, so nothing was submitted. To finish the run without paying twice, "
            f"repeat it with qrbm-compile 0.1.0 and cirq-google {run.versions['cirq-google']}. To "
            "start afresh, stop its jobs with `qrbm cancel` and name a new --folder."
        )


def stored_jobs(
    path: Path, run: RunRecord, known: Mapping[str, JobRecord], price: Price
) -> Iterator[tuple[JobRecord, Job, Labels]]:
    """Each job in steps/ that has no record of today's version yet, whether it was sent or not."""
    numbers, first_row, layers = count(), 0, len(run.request["layers"])
    steps = takewhile(Path.exists, (path / "steps" / f"{step:06}.npz" for step in count()))
    for step, file in enumerate(steps):
        with unless_damaged(file):
            arrays = read_arrays(file, max_bytes=_MAX_FILE_BYTES)
            header = cirq.read_json(json_text=arrays["header"].item().decode())
            for index, piece in enumerate(header["pieces"]):
                values = read_arrays(file.with_suffix(f".{index}.npz"), max_bytes=_MAX_FILE_BYTES)
                template = header["batches"][piece["batch"]]["template"]
                circuit, symbols = header["templates"][template]
                job = Job(circuit, tuple(symbols), values["values"].copy("C"), piece["shots"])
                labels = _labels(arrays, header, index, first_row, circuit=f"{step}.{template}")
                yield from _unsplit(f"{next(numbers):06}", step % layers, job, labels, known, price)
            first_row += header["rows"] * (step % layers == layers - 1)


def _labels(
    arrays: dict[str, Any], header: dict[str, Any], piece: int, first_row: int, circuit: str
) -> Labels:
    batch, points = f"batch{header['pieces'][piece]['batch']}_", arrays[f"piece{piece}_points"]
    units, answers, readout = (arrays[batch + name] for name in ("units", "answers", "readout"))
    rows = points if answers.size else first_row + arrays[batch + "rows"][points]
    return Labels(
        rows=np.broadcast_to(rows[:, None], units[points].shape),
        factors=np.broadcast_to(arrays[batch + "factors"][points, None], units[points].shape),
        units=units[points],
        answers=answers[points] if answers.size else answers,
        circuit=circuit,
        factor_count=header["factors"],
        readout=readout,
        predicted=np.full_like(readout, np.nan),
        distortion=np.zeros(len(readout)),
    )


def _unsplit(
    name: str, layer: int, job: Job, labels: Labels, known: Mapping[str, JobRecord], price: Price
) -> Iterator[tuple[JobRecord, Job, Labels]]:
    """The job, or its halves if it was split: by its rows, or by the shots of its one row."""
    rows, record = len(job.values), known.get(name)
    if record and record.version == FORMAT_VERSION:
        return
    if record and record.dropped:
        middle = rows - rows // 2 if rows > 1 else None
        for letter, span, extra in ("a", slice(middle), 1), ("b", slice(middle, None), 0):
            shots = job.shots if middle else (job.shots + extra) // 2
            own = {key: getattr(labels, key)[span] for key in _BY_SWEEP_ROW}
            half = replace(job, values=job.values[span], shots=shots)
            yield from _unsplit(name + letter, layer, half, replace(labels, **own), known, price)
        return
    qubits, bits = len(job.circuit.all_qubits()), len(labels.readout)
    size = JobSize(qubits, len(job.circuit), 0, len(job.symbols), bits, rows, job.shots)
    found: Any = {"round": 0, "layer": layer, "sizes": [size], "sendable": True}
    found["cost"] = price.per_job + price.of(size)
    yield replace(record, **found) if record else JobRecord(name=name, **found), job, labels
