"""Sampling a compiled Boltzmann machine, and holding the samples against its exact distribution."""

from __future__ import annotations

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.ir.boltzmann import MAX_SAMPLED_BITS, BoltzmannMachine
from qrbm_compile.model import bare_network
from qrbm_compile.program import Program
from qrbm_compile.runtime.backends import BackendLike, resolve
from qrbm_compile.runtime.execution import Execution, Progress, checked_seed
from qrbm_compile.runtime.planning import plan
from qrbm_compile.runtime.provenance import origin
from qrbm_compile.runtime.record.recorder import SamplerRecorder
from qrbm_compile.runtime.samples import Samples, assessed, exact_draws
from qrbm_compile.support.bits import unpack
from qrbm_compile.support.files import PathLike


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
        states = exact_draws(machine, shots, np.random.default_rng(seed))
        return assessed(machine, states, 0.0, origin("exact", None, seed, joint=True))
    if not isinstance(program, Program):
        raise QRBMError("Only the exact backend samples without a circuit. compile() the machine.")
    backend = resolve(backend, workers)
    planned = plan(program, 1, shots, limits=backend.limits)
    execution = Execution(program, planned, backend, seed, progress)
    execution.start()
    work, samples = execution.measure(0, None)
    states = unpack(work.by_unit(samples)[0, 0], shots).astype(np.uint8, order="C")
    return assessed(machine, states, work.bound, execution.provenance)
