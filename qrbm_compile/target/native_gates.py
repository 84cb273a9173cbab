"""The two-qubit gates that a target can have as its native one."""

from typing import Literal

import cirq
import cirq_google

from qrbm_compile.target.spelling import choose

GateName = Literal["cz", "sqrt_iswap", "syc"]

GATES: dict[GateName, cirq.Gate] = {
    "cz": cirq.CZ,
    "sqrt_iswap": cirq.SQRT_ISWAP,
    "syc": cirq_google.SYC,
}
# About how many of each gate a layer spends on one weight.
GATES_PER_WEIGHT: dict[GateName, float] = {"cz": 1.5, "sqrt_iswap": 2.0, "syc": 2.5}


def gate_name(gate: object) -> GateName:
    """The name of a native gate that is given by any spelling, or as a Cirq gate."""
    for name, known in GATES.items():
        if gate == known:
            return name
    return choose(gate, GATES, "gate", aliases={"sycamore": "syc"})
