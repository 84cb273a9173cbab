"""Simulated vibration of a spur gearbox, in the four conditions of the paper's experiment.

An accelerometer on the housing hears

- the mesh tone and its harmonics, with sidebands from the gear's run-out,
- friction noise, in bursts as each pair of teeth slides,
- once per turn, a damaged tooth, which delays the mesh and strikes the housing's resonances,
- and background noise.

Speed, load, the severity of the fault and the shaft's position differ between windows, so mild
faults overlap with their neighbours.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats, check_count, generator

SAMPLE_RATE = 12_800  # Hz
WINDOW = 2048  # samples
SHAFT_SPEED = 10  # Hz, which is 600 r/min
TEETH = 55
MAX_PER_CONDITION = 25_000

_HARMONICS = np.arange(1, 9)[:, None]
_RESONANCES = ((2100, 350, 1.0), (3650, 550, 0.8), (5200, 800, 0.4))  # Hz, decay in 1/s, gain


@dataclass(frozen=True)
class _Fault:
    """How far a condition departs from a sound gear, at average severity."""

    profile_error: float = 0  # Flattens the fall of the mesh harmonics.
    friction: float = 0
    mesh_delay: float = 0  # Radians of mesh phase, while the damaged tooth carries the load.
    impact: float = 0


_FAULTS = {
    "normal": _Fault(),
    "tooth_wear": _Fault(profile_error=0.35, friction=0.3),
    "root_crack": _Fault(mesh_delay=0.9, impact=2.8),
    "broken_tooth": _Fault(friction=0.25, mesh_delay=1.8, impact=5.5),
}
CONDITIONS = tuple(_FAULTS)


def simulate_gearbox(
    per_condition: int, *, seed: int | None = 0
) -> tuple[Floats, NDArray[np.str_]]:
    """Signals of shape (4 · per_condition, 2048) and their labels.

    The rows cycle through the four conditions, so any run of rows is balanced.
    """
    per_condition = check_count(per_condition, "per_condition", most=MAX_PER_CONDITION)
    rng = generator(seed)
    labels = np.tile(CONDITIONS, per_condition)
    signals = np.empty((len(labels), WINDOW))
    for signal, label in zip(signals, labels, strict=True):
        signal[:] = _window(_FAULTS[label], rng)
    return signals, labels


def _window(fault: _Fault, rng: np.random.Generator) -> Floats:
    time = np.arange(WINDOW) / SAMPLE_RATE
    speed = SHAFT_SPEED * rng.normal(1, 0.002)
    load, severity = rng.lognormal(0, [0.12, 0.18])
    turns = rng.random() + speed * time  # The damaged tooth meshes at whole turns.

    damaged_tooth = np.exp(-0.5 * (((turns + 0.5) % 1 - 0.5) * TEETH) ** 2)
    run_out = np.cos(2 * np.pi * turns)
    mesh_phase = 2 * np.pi * TEETH * turns + 0.1 * run_out
    mesh_phase -= severity * fault.mesh_delay * damaged_tooth
    amplitudes = _HARMONICS ** (severity * fault.profile_error - 1.3)
    amplitudes *= rng.lognormal(0, 0.12, amplitudes.shape)
    mesh = (1 + 0.15 * run_out) * (amplitudes * np.cos(_HARMONICS * mesh_phase)).sum(axis=0)

    sliding = np.abs(np.sin(mesh_phase / 2))
    friction = (0.2 + severity * fault.friction) * sliding * rng.normal(size=WINDOW)

    since_impact = turns % 1 / speed
    ringing = sum(
        gain * np.exp(-decay * since_impact) * np.sin(2 * np.pi * frequency * since_impact)
        for frequency, decay, gain in _RESONANCES
    )
    background = rng.lognormal(np.log(0.25), 0.12) * rng.normal(size=WINDOW)
    return np.asarray(load * (mesh + friction + severity * fault.impact * ringing) + background)
