"""Running a compiled network: each layer in turn, on the measured outputs of the one before."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, check_count, check_inputs
from qrbm_compile.ir.layers import Network
from qrbm_compile.program import Program
from qrbm_compile.runtime import uncertainty
from qrbm_compile.runtime.backends import MAX_SEED, BackendLike, Progress, connect, provenance
from qrbm_compile.runtime.job import Backend, Processor, spans
from qrbm_compile.runtime.measure import Packed, by_unit, data_sweep, measure
from qrbm_compile.runtime.mitigation import corrected, draw_twins, readout_response
from qrbm_compile.runtime.plan import DEVICE_MITIGATION, Mitigation, Plan, plan
from qrbm_compile.runtime.result import MAX_KEPT_BITS, LayerResult, Result


def run(
    program: Program,
    X: ArrayLike,
    backend: BackendLike = "simulator",
    shots: int = 1000,
    seed: int = 0,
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
        mitigation: "none", "readout" or "twins". The default is `DEVICE_MITIGATION` on "qvm" and
            on a `Processor` such as Quantum Engine's, and "none" elsewhere.
        workers: Processes that simulate. By default all cores, if the run is long enough to gain.
        progress: Is called with the shots taken so far and their total.
    """
    network, X = checked_inputs(program, X)
    seed = check_count(seed, "seed", least=0, most=MAX_SEED)
    if backend == "exact":
        return run_exactly(network, X)
    if mitigation is None:
        on_device = backend == "qvm" or isinstance(backend, Processor)
        mitigation = DEVICE_MITIGATION if on_device else "none"
    if backend == "simulator" and mitigation == "readout":
        raise QRBMError("The noiseless simulator has no readout error to correct. Try 'qvm'.")
    work = plan(program, len(X), shots, mitigation=mitigation)
    connected = connect(backend, program, work, seed=seed, workers=workers, progress=progress)
    return execute(program, X, connected, work, seed, provenance(backend, program.target, seed))


def checked_inputs(program: Program, X: ArrayLike) -> tuple[Network, Floats]:
    """The program's network, and `X` as its inputs."""
    if not isinstance(program, Program):
        raise QRBMError(f"Expected a Program from compile(), not a {type(program).__name__}.")
    if not isinstance(network := program.network, Network):
        raise QRBMError("A Boltzmann machine has no inputs to run on. Sample it instead.")
    return network, check_inputs(X, network.sizes[0])


def run_exactly(network: Network, X: Floats) -> Result:
    """The closed form of each layer, as a result."""
    layers = []
    for layer in network.layers:
        X = layer.probabilities(X)
        layers.append(LayerResult(X, np.zeros_like(X), X, None))
    return Result(tuple(layers), 0, "none", provenance("exact", None, 0))


def execute(
    program: Program,
    X: Floats,
    backend: Backend,
    work: Plan,
    seed: int,
    origin: Mapping[str, object],
) -> Result:
    """Carry out a plan, one pass through the network after another."""
    keep = sum(load.rows * load.shots * load.width for load in work.workloads) <= MAX_KEPT_BITS
    execution = _Execution(program, backend, work, seed)
    passes = [
        [layer if keep else replace(layer, packed=None) for layer in execution.layers(X[rows])]
        for rows in spans(len(X), work.rows_per_pass)
    ]
    layers = tuple(map(_joined, zip(*passes, strict=True)))
    return Result(layers, execution.shots, work.mitigation, origin)


def _joined(parts: tuple[LayerResult, ...]) -> LayerResult:
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return LayerResult(*(None if c[0] is None else np.concatenate(c) for c in columns))  # type: ignore[arg-type]


class _Execution:
    """The state that passes share: the random numbers, and what mitigation has measured."""

    def __init__(self, program: Program, backend: Backend, work: Plan, seed: int) -> None:
        self.program, self.backend, self.work = program, backend, work
        self.shots = work.workloads[0].shots
        self.rng = np.random.default_rng(seed)
        self.responses: dict[int, list[Floats]] = {}

    def layers(self, X: Floats) -> Iterator[LayerResult]:
        """Run some rows through all layers."""
        inputs = X[None]  # An ensemble, of one member as long as it is certain.
        for number, layer in enumerate(self.program.layers):
            samples = self._measure(number, inputs[0])
            frequencies = uncertainty.frequencies(samples, self.shots, self.rng)
            raw = np.clip(layer.combine(frequencies[0]), 0, 1)
            if self.work.mitigation != "none":
                frequencies = corrected(frequencies, layer, self.responses[number])
            outputs = layer.combine(frequencies)
            if number:
                outputs = outputs + uncertainty.inherited(layer.kind.probabilities, inputs)
            inputs = uncertainty.clipped(outputs)
            yield LayerResult(inputs[0].copy(), uncertainty.stderr(outputs), raw, samples)

    def _measure(self, number: int, X: Floats) -> Packed:
        """A layer's samples. Its twins go along with its first rows."""
        layer, first = self.program.layers[number], number not in self.responses
        loads = [load for load in self.work.workloads if load.layer == number]
        data = [data_sweep(load, layer.groups[load.group], X) for load in loads if not load.twins]
        twins = [draw_twins(load, layer, X, self.rng) for load in loads if load.twins and first]
        samples = measure(self.backend, data + [twin.sweep for twin in twins])
        if first:
            responses = [readout_response(self.program.target, group) for group in layer.groups]
            for index, twin in enumerate(twins):
                responses[index] = twin.response(
                    samples[len(data) + index], responses[index], self.rng
                )
            self.responses[number] = responses
        return by_unit(layer, samples[: len(data)])
