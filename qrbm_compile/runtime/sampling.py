"""Sampling a compiled Boltzmann machine, and holding the samples against its exact distribution."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, check_count
from qrbm_compile.ir.boltzmann import MAX_SAMPLED_BITS, BoltzmannMachine, sigmoid
from qrbm_compile.model import bare_network
from qrbm_compile.program import Program
from qrbm_compile.runtime.backends import BackendLike, resolve
from qrbm_compile.runtime.execution import MAX_SEED, Execution, Progress, checked_seed
from qrbm_compile.runtime.planning import plan
from qrbm_compile.runtime.record.recorder import SamplerRecorder
from qrbm_compile.runtime.result import Samples, States, origin
from qrbm_compile.support.bits import spans, unpack
from qrbm_compile.support.files import PathLike

_FLOOR_TRIALS = 20  # Sets of perfect draws, whose mean error is the floor.
_FLOOR_SHOTS = 200_000  # There are fewer sets if they would take more than this in all.
_BLOCK = 2**16  # Shots held as floats at once.


def sample(
    program: Program | BoltzmannMachine,
    backend: BackendLike = "simulator",
    shots: int = 1000,
    seed: int | None = 0,
    *,
    workers: int | None = None,
    progress: Progress | None = None,
    folder: PathLike | None = None,
) -> Samples:
    """Draw (v, h) once per shot. The options are those of `run`; bits come as measured.

    The "exact" backend makes perfect draws without a circuit, so it also takes the machine itself.
    """
    machine = bare_network(getattr(program, "network", program)).as_machine()
    shots = check_count(shots, "shots", most=MAX_SAMPLED_BITS // sum(machine.shape))
    if folder is not None:
        recorder = SamplerRecorder(backend, workers, folder, program, None, shots, seed)
        return recorder.finish(lambda _: sample(program, recorder, shots, seed, progress=progress))
    seed = checked_seed(seed)
    if backend == "exact":
        states = _draw(machine, shots, np.random.default_rng(seed))
        return _assessed(machine, states, 0.0, origin("exact", None, seed, joint=True))
    if not isinstance(program, Program):
        raise QRBMError("Only the exact backend samples without a circuit. compile() the machine.")
    backend = resolve(backend, workers)
    planned = plan(program, 1, shots, limits=backend.limits)
    execution = Execution(program, planned, backend, seed, progress)
    execution.start()
    work, samples = execution.measure(0, None)
    states = unpack(work.by_unit(samples)[0, 0], shots).astype(np.uint8, order="C")
    return _assessed(machine, states, work.bound, execution.provenance)


def _assessed(
    machine: BoltzmannMachine, states: States, bound: float, provenance: Mapping[str, object]
) -> Samples:
    shots, visible = len(states), machine.shape[0]
    trials = int(np.clip(_FLOOR_SHOTS // shots, 1, _FLOOR_TRIALS))
    # No seed of a user's gives this stream, so the floor is never made of the samples themselves.
    perfect = _draw(machine, trials * shots, np.random.default_rng(MAX_SEED + 1))
    log_partition = machine.log_partition()
    moments = np.concatenate([moment.ravel() for moment in machine.moments()])

    def errors(draws: States) -> tuple[float, float]:
        keys = np.packbits(draws, axis=1)
        _, firsts, counts = np.unique(keys.view(f"V{keys.shape[1]}"), True, return_counts=True)
        distance, sums = 0.0, np.zeros_like(moments)
        for block in spans(len(firsts), _BLOCK):
            v, h = np.hsplit(draws[firsts[block]].astype(np.float64), [visible])
            shares: Floats = counts[block] / shots
            # States never drawn fall short by as much as those drawn are in excess.
            distance += np.maximum(shares - np.exp(-machine.energy(v, h) - log_partition), 0).sum()
            sums += np.concatenate([shares @ v, shares @ h, ((v.T * shares) @ h).ravel()])
        return float(distance), float(np.abs(sums - moments).mean())

    distance, moment_error = errors(states)
    floors = np.mean([errors(draws) for draws in np.split(perfect, trials)], axis=0).tolist()
    v, h = np.hsplit(states, [visible])
    return Samples(v, h, distance, floors[0], moment_error, floors[1], bound, provenance)


def _draw(machine: BoltzmannMachine, shots: int, rng: np.random.Generator) -> States:
    """The smaller side from its exact distribution, then the other side given it."""
    visible, hidden = machine.shape
    if hidden > visible:
        return np.roll(_draw(machine.transposed(), shots, rng), visible, axis=1)
    indices = rng.choice(2**hidden, shots, p=machine.hidden_distribution())
    states = np.empty((shots, visible + hidden), dtype=np.uint8)
    for block in spans(shots, _BLOCK):
        h = indices[block, None] >> np.arange(hidden) & 1
        chances = sigmoid(machine.visible_bias + h @ machine.weights.T)
        states[block] = np.hstack([rng.random(chances.shape) < chances, h])
    return states
