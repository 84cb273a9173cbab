"""What a run was asked to do, as JSON values. A folder serves one request only.

A request holds nothing that the compiler chose, so it stays the same from release to release.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.ir import BoltzmannMachine, Network
from qrbm_compile.ir.arrays import Floats, check_count
from qrbm_compile.runtime.execution import checked_seed
from qrbm_compile.runtime.planning import MAX_SHOTS

Request = dict[str, Any]


def request_for(
    network: Network | BoltzmannMachine,
    X: Floats | None,
    shots: int,
    seed: int | None,
    mitigation: str | None,
) -> Request:
    """The part that all backends share."""
    arrays = (getattr(layer, field.name) for layer in network.layers for field in fields(layer))
    return {
        "weights": digest(array for array in arrays if array is not None),
        "layers": [layer.kind for layer in network.layers],
        "data": None if X is None else digest([X]),
        "shots": check_count(shots, "shots", most=MAX_SHOTS),
        "seed": None if seed is None else checked_seed(seed),
        "mitigation": mitigation,
    }


def digest(arrays: Iterable[ArrayLike]) -> str:
    """Of single-precision values, so that another machine's last bits make no difference."""
    sha = hashlib.sha256()
    for array in arrays:
        sha.update(str(np.shape(array)).encode())
        sha.update(np.asarray(array, dtype="<f4").tobytes())
    return sha.hexdigest()
