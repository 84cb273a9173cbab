"""Sampling a compiled Boltzmann machine or QRBM."""

from pathlib import Path
from typing import Any

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, check_count
from qrbm_compile.ir.boltzmann import MAX_SAMPLED_BITS
from qrbm_compile.ir.rotation_machine import RotationMachine
from qrbm_compile.model import Model
from qrbm_compile.program import Program
from qrbm_compile.runtime.folder import RunFolder
from qrbm_compile.runtime.options import Queueing, checked_seed, order_for
from qrbm_compile.runtime.provenance import origin
from qrbm_compile.runtime.providers.resolve import BackendLike, resolve
from qrbm_compile.runtime.result import Result
from qrbm_compile.runtime.running import Progress, Run, is_exact
from qrbm_compile.runtime.samples import Machine, Samples, assessed
from qrbm_compile.support.files import PathLike


def sample(
    program: Program | Machine,
    backend: BackendLike = "simulator",
    shots: int = 1000,
    seed: int | None = 0,
    *,
    budget: float | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    folder: PathLike | None = None,
    **queueing: Any,
) -> Samples:
    """Draw once per shot. The options are those of `run`; bits come as measured.

    The "exact" backend makes perfect draws without a circuit, so it also takes the machine itself.
    """
    machine = Model.of(program.network if isinstance(program, Program) else program).as_machine()
    shots = checked_shots(machine, shots)
    queue = Queueing(**queueing)
    if is_exact(backend, folder):
        seed = checked_seed(seed)
        states = machine.draw(shots, np.random.default_rng(seed))
        return assessed(machine, states, 0.0, origin("exact", None, seed, joint=True))
    if not isinstance(program, Program):
        raise QRBMError("Only the exact backend samples without a circuit. compile() the machine.")
    backend = resolve(backend, workers)
    place = None if folder is None else RunFolder(Path(folder).absolute())
    order = order_for(backend, shots, None if (X := inputs_of(machine)) is None else "none", budget)
    prepared = Run(program, X, backend, order, seed, None, place, queue)
    return as_samples(machine, prepared.submit(progress=progress), shots)


def checked_shots(machine: Machine, shots: Any) -> int:
    return check_count(shots, "shots", most=MAX_SAMPLED_BITS // sum(machine.sizes))


def inputs_of(machine: Machine) -> Floats | None:
    """A QRBM samples by a run on one row, its prior. A Boltzmann machine has no inputs."""
    return np.array([machine.prior]) if isinstance(machine, RotationMachine) else None


def as_samples(machine: Machine, outcome: Result | Samples, shots: int) -> Samples:
    """The outcome of a run on `inputs_of(machine)`."""
    if isinstance(outcome, Samples):
        return outcome
    states = outcome.samples()[0, :shots].astype(np.uint8, order="C")
    return assessed(machine, states, 0.0, outcome.provenance)
