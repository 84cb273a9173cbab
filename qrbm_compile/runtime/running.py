"""Running a compiled network: each layer in turn, on the measured outputs of the one before."""

from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, check_inputs
from qrbm_compile.ir.layers import Layer, Network
from qrbm_compile.program import Program
from qrbm_compile.runtime import uncertainty
from qrbm_compile.runtime.backends import BackendLike, resolve
from qrbm_compile.runtime.execution import Execution, Progress, checked_seed
from qrbm_compile.runtime.mitigation import NoContrastError, corrected
from qrbm_compile.runtime.planning import check_program, plan
from qrbm_compile.runtime.record.recorder import SamplerRecorder
from qrbm_compile.runtime.result import MAX_KEPT_BITS, LayerResult, Result
from qrbm_compile.runtime.work import LayerWork
from qrbm_compile.support.bits import Packed, spans
from qrbm_compile.support.choices import Mitigation
from qrbm_compile.support.files import PathLike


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
    folder: PathLike | None = None,
) -> Result:
    """Estimate the network's outputs, with standard errors, for rows `X` of inputs in [0, 1].

    The jobs depend only on the arguments and on the bits of earlier jobs. `plan` counts them.

    Args:
        backend: "exact" (no circuits), "simulator" (no noise), "qvm" (the target's noise model),
            any `cirq.Sampler`, or a function from jobs to their bits.
        shots: For each row and tile, over all of its Pauli frames.
        seed: None draws one, which the result records.
        mitigation: "none", "readout", "twins", or "auto" for the one that the program's report
            expects to err least. The default is "auto" on "qvm" and on a device, else "none".
        workers: The most threads that simulate. The default is one for each core.
        progress: Is called with the shots taken so far and their total.
        folder: Where finished jobs are stored, so that repeating the call runs only the rest.
    """
    network, X = checked_inputs(program, X)
    if folder is not None:
        recorder = SamplerRecorder(backend, workers, folder, program, X, shots, seed, mitigation)
        return recorder.finish(
            lambda chosen: run(
                program, X, recorder, shots, seed, mitigation=chosen, progress=progress
            )
        )
    seed = checked_seed(seed)
    if backend == "exact":
        return Result.exact(replace(network, joint=program.joint), X)
    backend = resolve(backend, workers)
    if mitigation is None or (mitigation == "auto" and backend.is_noiseless):
        mitigation = "auto" if backend.is_device else "none"
    planned = plan(
        program,
        len(X),
        shots,
        mitigation=mitigation,
        limits=backend.limits,
        rows_per_pass=backend.rows_per_pass,
    )
    if backend.is_noiseless and planned.mitigation != "none":
        raise QRBMError("The noiseless simulator has no noise to mitigate. Try the backend qvm.")
    if backend.is_noiseless:  # All frames then give the same.
        planned = replace(planned, workloads=tuple(replace(w, frames=1) for w in planned.workloads))
    execution = Execution(program, planned, backend, seed, progress)
    execution.start()
    return execute(execution, X)


def checked_inputs(program: Program, X: ArrayLike) -> tuple[Network, Floats]:
    """The program's network, and `X` as its inputs."""
    check_program(program)
    network = program.network.as_network()
    return network, check_inputs(X, network.input_width)


def execute(execution: Execution, X: Floats, *, exact_inputs: bool = False) -> Result:
    """Carry out a plan. With `exact_inputs`, later layers get exact outputs of earlier ones."""
    layers, planned = execution.program.layers, execution.plan
    bits = len(X) * planned.point_shots * sum(x.factors * len(x.units) for x in layers)
    passes: list[list[LayerResult]] = []

    def result() -> Result:
        parts = ([part for part in own if part] for own in zip_longest(*passes))
        joined = tuple(map(LayerResult.joined, parts))
        return Result(joined, planned.point_shots, planned.mitigation, execution.provenance)

    for index, rows in enumerate(spans(len(X), planned.rows_per_pass)):
        passes.append([])
        inputs, ensemble = X[rows], None  # The data is certain.
        for step, layer in enumerate(layers, start=index * len(layers)):
            work, samples = execution.measure(step, inputs)
            try:
                found, ensemble = read_layer(execution, step, work, samples, ensemble)
            except NoContrastError as error:
                uncorrected = replace(work, mitigation="none")
                passes[-1].append(read_layer(execution, step, uncorrected, samples, ensemble)[0])
                applied = "twins before the last layer" if step else "none"
                error.result = replace(result(), mitigation=applied)
                raise
            passes[-1].append(found if bits <= MAX_KEPT_BITS else replace(found, packed=None))
            if exact_inputs:
                inputs, ensemble = cast(Layer, layer.source).probabilities(inputs), None
            else:
                inputs = found.as_inputs()
    return result()


def read_layer(
    execution: Execution,
    step: int,
    work: LayerWork,
    samples: list[Packed],
    inputs: Floats | None = None,
) -> tuple[LayerResult, Floats]:
    """A step's outputs, and their ensemble over the units that were run.

    `inputs` is that ensemble of the layer before. It adds to the errors, and moves no estimate.
    """
    layers, rng = execution.program.layers, np.random.default_rng([execution.seed, step, 2])
    number = step % len(layers)
    layer, packed = layers[number], work.by_unit(samples)
    frequencies = uncertainty.frequencies(packed, work.shots, rng)
    raw = np.clip(layer.combine(frequencies[0]), 0, 1)
    outputs = layer.combine(corrected(frequencies, work, samples, rng))
    moved: Floats | float = 0.0
    if inputs is not None and inputs.size:
        used = cast(Layer, layer.source).select(layers[number - 1].units, work.units)
        moved = uncertainty.inherited(used.probabilities, inputs)
    stderr = np.minimum(uncertainty.stderr(outputs + moved), 0.5)  # ±0.5 already spans [0, 1].
    ensemble = uncertainty.clipped(uncertainty.as_inputs(outputs, raw, work.shots) + moved)
    table = np.full((3, work.rows, layer.outputs), np.nan)
    table[..., work.units] = ensemble[0], stderr, raw
    return LayerResult(table[0], table[1], table[2], packed, work.units), ensemble
