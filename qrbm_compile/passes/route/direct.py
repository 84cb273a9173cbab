"""Routes on which no wire moves: chains along a path, and anything on a complete graph."""

import numpy as np

from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.place import Usage, place
from qrbm_compile.passes.route.moves import Route, tidy, touch
from qrbm_compile.passes.route.pattern import Pattern


def direct(pattern: Pattern, chip: Chip) -> Route | None:
    if chip.complete:
        # The measured wires get the qubits with the best readout.
        wires = sorted(range(pattern.wires), key=lambda wire: wire not in pattern.measured)
        free = np.array(sorted(chip.pieces[0]))
        best = free[np.argsort((chip.readout + chip.penalty.mean(axis=1))[free], kind="stable")]
        placement = best[np.argsort(wires)].tolist()
    elif all(abs(control - target) == 1 for control, target in pattern.meetings):
        usage = Usage.none(pattern.wires)
        for meeting in pattern.meetings:
            usage.gates[max(meeting)] += chip.target.native_gate.costs.touch
        usage.measured[list(pattern.measured)] = 1
        placement = place(chip, usage)[0].tolist()
    else:
        return None
    return tidy(chip, placement, (touch(placement[a], placement[b]) for a, b in pattern.meetings))
