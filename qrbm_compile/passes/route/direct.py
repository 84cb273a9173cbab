"""Routes on which no wire moves: chains along a path, and anything on a complete graph."""

import numpy as np

from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.lower import COSTS
from qrbm_compile.passes.place import Traffic, place
from qrbm_compile.passes.route.moves import Pattern, Route, tidy, touch


def direct(pattern: Pattern, chip: Chip) -> Route | None:
    if chip.complete:
        # The measured wires get the qubits with the best readout.
        wires = sorted(range(pattern.wires), key=lambda wire: wire not in pattern.measured)
        best = np.argsort(chip.readout + chip.price.mean(axis=1), kind="stable")
        placement = best[np.argsort(wires)].tolist()
    elif all(abs(control - target) == 1 for control, target in pattern.meetings):
        traffic = Traffic.none(pattern.wires)
        for meeting in pattern.meetings:
            traffic.gates[max(meeting)] += COSTS[chip.target.gate].touch
        traffic.measured[list(pattern.measured)] = 1
        placement = place(chip, traffic)[0].tolist()
    else:
        return None
    return tidy(chip, placement, (touch(placement[a], placement[b]) for a, b in pattern.meetings))
