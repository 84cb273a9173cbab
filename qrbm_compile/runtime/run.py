"""Running a compiled network: each layer in turn, on the measured outputs of the one before."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, check_inputs
from qrbm_compile.ir.layers import Network
from qrbm_compile.program import Program
from qrbm_compile.runtime import uncertainty
from qrbm_compile.runtime.backends import (
    BackendLike,
    Progress,
    checked_seed,
    connect,
    provenance,
)
from qrbm_compile.runtime.job import Backend, Processor, spans
from qrbm_compile.runtime.measure import by_unit, data_sweeps, measure
from qrbm_compile.runtime.mitigation import Correction
from qrbm_compile.runtime.plan import DEVICE_MITIGATION, Mitigation, Plan, check_program, plan
from qrbm_compile.runtime.result import MAX_KEPT_BITS, LayerResult, Result


def run(
    program: Program,
    X: ArrayLike,
    backend: BackendLike = "simulator",
    shots: int = 1000,
    seed: int | None = 0,
    *,
    mitigation: Mitigation | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Estimate the network's outputs, with standard errors, for rows `X` of inputs in [0, 1].

    The jobs depend only on the arguments and on the bits of earlier jobs. `plan` counts them.

    Args:
        backend: "exact" (no circuits), "simulator" (no noise), "qvm" (the target's noise model),
            any `cirq.Sampler`, or a `Backend`.
        shots: For each row and tile.
        seed: None draws one, which the result records.
        mitigation: "none", "readout" or "twins". The default is `DEVICE_MITIGATION` on "qvm" and
            on a `Processor` such as Quantum Engine's, and "none" elsewhere.
        workers: Processes that simulate. By default all cores, if the run is long enough to gain.
        progress: Is called with the shots taken so far and their total.
    """
    network, X = checked_inputs(program, X)
    seed = checked_seed(seed)
    if backend == "exact":
        return Result.exact(network, X)
    if mitigation is None:
        on_device = backend == "qvm" or isinstance(backend, Processor)
        mitigation = DEVICE_MITIGATION if on_device else "none"
    work = plan(program, len(X), shots, mitigation=mitigation)
    if backend == "simulator" and work.mitigation != "none":
        raise QRBMError("The noiseless simulator has no noise to mitigate. Try the backend qvm.")
    connected = connect(backend, program, work, seed=seed, workers=workers, progress=progress)
    return execute(program, X, connected, work, seed, provenance(backend, program.target, seed))


def checked_inputs(program: Program, X: ArrayLike) -> tuple[Network, Floats]:
    """The program's network, and `X` as its inputs."""
    check_program(program)
    if not isinstance(network := program.network, Network):
        raise QRBMError("A Boltzmann machine has no inputs to run on. Sample it instead.")
    return network, check_inputs(X, network.sizes[0])


def execute(
    program: Program,
    X: Floats,
    backend: Backend,
    work: Plan,
    seed: int,
    origin: Mapping[str, object],
) -> Result:
    """Carry out a plan, one pass through the network after another."""
    rng, shots = np.random.default_rng(seed), work.workloads[0].shots
    corrections = [Correction(program, work, number, rng) for number in range(len(program.layers))]
    keep = sum(load.rows * load.shots * load.width for load in work.workloads) <= MAX_KEPT_BITS

    def one_pass(inputs: Floats) -> Iterator[LayerResult]:
        for number, (layer, correction) in enumerate(zip(program.layers, corrections, strict=True)):
            data = data_sweeps(work, number, layer, inputs[0])
            packed = measure(backend, data + correction.sweeps)
            correction.learn(packed[len(data) :])
            samples = by_unit(layer, packed[: len(data)])

            frequencies = uncertainty.frequencies(samples, shots, rng)
            raw = np.clip(layer.combine(frequencies[0]), 0, 1)
            outputs = layer.combine(correction.apply(frequencies))
            if number:
                outputs = uncertainty.inherit(outputs, layer.source.probabilities, inputs)
            inputs = uncertainty.clipped(outputs)
            stderr = np.minimum(uncertainty.stderr(outputs), 0.5)  # Two of that span [0, 1].
            yield LayerResult(inputs[0].copy(), stderr, raw, samples if keep else None)

    # The data is certain, and so an ensemble of one member.
    passes = [list(one_pass(X[None, rows])) for rows in spans(len(X), work.rows_per_pass)]
    layers = tuple(map(LayerResult.joined, zip(*passes, strict=True)))
    return Result(layers, shots, work.mitigation, origin)
