"""What a run folder records of a run, and of each submission."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.ir import BoltzmannMachine, Network
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.planning.choice import Order
from qrbm_compile.target.price import JobSize

FORMAT_VERSION = 3

Request = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    version: int = FORMAT_VERSION
    id: str  # It is random, so that no two runs share a tag on a service.
    processor: str
    snapshot: str  # Only Quantum Engine has these.
    address: dict[str, Any]  # How to reach the provider again.
    request: dict[str, Any]
    jobs: int  # The submissions that the plan expects.
    versions: dict[str, Any]
    started: str = ""
    mitigation: str = ""  # As it was chosen, which a later release might do otherwise.


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    """One submission. A backend without ids has one for each job."""

    version: int = FORMAT_VERSION
    name: str
    round: int
    layer: int
    sizes: list[JobSize]  # Their shots are those that came back, once they have.
    cost: float
    sendable: bool = False  # Whether its jobs are stored with its labels.
    tag: str = ""  # It is recorded before submitting, and the id afterwards.
    id: str = ""
    usage: float | None = None  # What the service says that it billed.
    dropped: bool = False  # It gave no bits and never will, so its tasks are submitted anew.

    @property
    def shots(self) -> int:
        return sum(size.rows * size.shots for size in self.sizes)


def accounts(records: list[JobRecord], unit: str) -> dict[str, object]:
    """What was sent and spent, for a result's provenance."""
    billed = [record.usage for record in records if record.usage is not None]
    return {
        "cost": sum(record.cost for record in records),
        "unit": unit,
        "usage": sum(billed) if 0 < len(billed) == len(records) else None,
        "total_shots": sum(record.shots for record in records),
        "rounds": 1 + max((record.round for record in records), default=0),
        "job_ids": [record.id for record in records if record.id],
    }


def request_for(
    network: Network | BoltzmannMachine,
    X: Floats | None,
    order: Order,
    seed: int | None,
    **others: Any,
) -> Request:
    """What a run was asked to do, as JSON values. A folder serves one request only.

    A request holds nothing that the compiler chose, so it stays the same from release to release.
    """
    arrays = (getattr(layer, field.name) for layer in network.layers for field in fields(layer))
    request = others | {
        "weights": digest(array for array in arrays if array is not None),
        "layers": [layer.kind for layer in network.layers],
        "data": None if X is None else digest([X]),
        "shots": order.shots,
        "seed": seed,
        "mitigation": order.mitigation,
    }
    if order.budget is not None:
        request["budget"] = order.budget
    # Options may hold NumPy's numbers, and must equal what is read back.
    return dict(json.loads(json.dumps(request, default=lambda number: number.item())))


def digest(arrays: Iterable[ArrayLike]) -> str:
    """Of single-precision values, so that another machine's last bits make no difference."""
    sha = hashlib.sha256()
    for array in arrays:
        sha.update(str(np.shape(array)).encode())
        sha.update(np.asarray(array, dtype="<f4").tobytes())
    return sha.hexdigest()
