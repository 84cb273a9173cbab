"""Sampling a compiled Boltzmann machine."""

from pathlib import Path
from typing import cast

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.ir.boltzmann import MAX_SAMPLED_BITS, BoltzmannMachine
from qrbm_compile.model import bare_network
from qrbm_compile.program import Program
from qrbm_compile.runtime.folder import RunFolder
from qrbm_compile.runtime.options import checked_seed, order_for
from qrbm_compile.runtime.provenance import origin
from qrbm_compile.runtime.providers.resolve import BackendLike, resolve
from qrbm_compile.runtime.running import Progress, Run, is_exact
from qrbm_compile.runtime.samples import Samples, assessed, exact_draws
from qrbm_compile.support.files import PathLike


def sample(
    program: Program | BoltzmannMachine,
    backend: BackendLike = "simulator",
    shots: int = 1000,
    seed: int | None = 0,
    *,
    budget: float | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    folder: PathLike | None = None,
) -> Samples:
    """Draw (v, h) once per shot. The options are those of `run`; bits come as measured.

    The "exact" backend makes perfect draws without a circuit, so it also takes the machine itself.
    """
    machine = bare_network(getattr(program, "network", program)).as_machine()
    shots = check_count(shots, "shots", most=MAX_SAMPLED_BITS // sum(machine.shape))
    if is_exact(backend, folder):
        seed = checked_seed(seed)
        states = exact_draws(machine, shots, np.random.default_rng(seed))
        return assessed(machine, states, 0.0, origin("exact", None, seed, joint=True))
    if not isinstance(program, Program):
        raise QRBMError("Only the exact backend samples without a circuit. compile() the machine.")
    backend = resolve(backend, workers)
    place = None if folder is None else RunFolder(Path(folder).absolute())
    prepared = Run(
        program, None, backend, order_for(backend, shots, None, budget), seed, place=place
    )
    return cast(Samples, prepared.submit(progress=progress))
