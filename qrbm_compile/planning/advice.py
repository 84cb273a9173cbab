"""Reasons not to run a program, each with what would help."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import prod, sqrt
from typing import Any

from qrbm_compile.compiled import CompiledLayer, CompiledNetwork
from qrbm_compile.ir.rotation_machine import RotationMachine
from qrbm_compile.passes.cost_model import TOLERABLE_ERROR, TYPICAL_SWING, best_mitigation
from qrbm_compile.passes.forecast import LayerForecast, MachineForecast, output_error
from qrbm_compile.support.words import counted, percent
from qrbm_compile.target.job_limits import MAX_CIRCUIT_NS

NO_SIGNAL = 0.05
_FAN_INS = 32, 16, 8, 4


def warnings_for(
    program: CompiledNetwork,
    forecasts: Sequence[LayerForecast],
    mitigation: str,
    shots: Sequence[int],
    rows: int,
) -> tuple[str, ...]:
    """For a run with this mitigation, and these shots in each layer."""
    found, target = [], program.target
    error = output_error(forecasts, mitigation, shots, rows)
    signal = prod(layer.signal for layer in forecasts)
    lost = signal < NO_SIGNAL and mitigation != "twins"  # Twins restore each layer's signal.
    if (
        error > max(TOLERABLE_ERROR, 2 * output_error(_ideal(forecasts), "none", shots, rows))
        or lost
    ):
        verdict = "leaves no signal" if signal < NO_SIGNAL else "will change the answers"
        amount = f", and an error of {error:.3f} at {counted(shots[-1], 'shot')} with mitigation "
        # The forecast is for arbitrary inputs, and overstates the error in a QRBM's samples.
        amount = "" if isinstance(program.network, RotationMachine) else amount + mitigation
        found.append(
            f"Device noise {verdict} on {target.name}: we predict that {percent(signal)} of the "
            f"outputs' contrast survives{amount}. "
            f"{remedy(program, forecasts, mitigation, shots, rows)}"
        )
    longest = max(group.stages.faults.duration_ns for group in program.groups)
    if target.device is not None and longest > MAX_CIRCUIT_NS:
        is_machine = isinstance(forecasts[0], MachineForecast)
        found.append(
            f"A circuit lasts {longest / 1000:,.1f} µs, and Quantum Engine allows about "
            f"{MAX_CIRCUIT_NS // 1000} µs. "
            f"{'A larger tolerance' if is_machine else 'A lower max_qubits'} shortens it."
        )
    return tuple(found)


def remedy(
    program: CompiledNetwork,
    forecasts: Sequence[LayerForecast],
    mitigation: str,
    shots: Sequence[int],
    rows: int,
    shots_help: bool = True,
) -> str:
    """A sentence on what would lower the error."""
    ways = []
    if isinstance(forecasts[0], MachineForecast):
        ways = ['try tolerance="auto" (--tolerance auto)'] * (
            program.options["tolerance"] != "auto"
        )
    elif isinstance(program.network, RotationMachine):
        ways = ["train with fewer latent units or features, or take a better chip"]
    else:
        errors = {m: output_error(forecasts, m, shots, rows) for m in forecasts[0].mitigations}
        best = best_mitigation(errors, program.target)
        if errors[best] < 0.8 * errors[mitigation]:
            ways.append(f'take mitigation="{best}" (--mitigation {best})')
        if shots_help:
            ways += islice(_more_shots(forecasts, shots, rows), 1)
        own = [layer.error(mitigation, n, rows) for layer, n in zip(forecasts, shots, strict=True)]
        worst = own.index(max(own))
        ways += _other_circuits(
            program, program.layers[worst], forecasts[worst], shots[worst], rows
        )
    return f"To mend that, {', or '.join(ways) or 'take a smaller model or a better chip'}."


def _least_error(forecasts: Sequence[LayerForecast], shots: Sequence[int], rows: int) -> float:
    return min(output_error(forecasts, name, shots, rows) for name in forecasts[0].mitigations)


def _more_shots(
    forecasts: Sequence[LayerForecast], shots: Sequence[int], rows: int
) -> Iterator[str]:
    if _least_error(forecasts, shots, rows) > TOLERABLE_ERROR:
        for times in 10, 100:
            if _least_error(forecasts, [times * n for n in shots], rows) < TOLERABLE_ERROR:
                yield f"take {times * shots[-1]:,} shots"


def _other_circuits(
    program: CompiledNetwork, layer: CompiledLayer, forecast: LayerForecast, shots: int, rows: int
) -> Iterator[str]:
    source: Any = layer.source
    if program.joint and layer.factors == 1 and not layer.kind.independent:
        yield "compile with joint=False (--no-joint), if no correlations are needed"
    widest = source.fan_in[layer.units].max(initial=0)
    for fan_in in (k for k in _FAN_INS if k < widest):
        # Training has less to work with at a low fan-in, so that must promise a margin.
        thinned = _thinned(forecast, fan_in / widest)
        if _least_error([thinned], [shots], rows) < max(0.6 * TOLERABLE_ERROR, 0.6 / sqrt(shots)):
            yield f"train with fan_in={fan_in} (--fan-in {fan_in})"
            return


def _thinned(layer: LayerForecast, kept: float) -> LayerForecast:
    """For a trained layer whose units keep this share of their inputs."""
    usual: Any = {"swing": TYPICAL_SWING, "spread": TYPICAL_SWING, "shot_noise": 1.0, "slices": 1}
    templates = (
        (share, replace(each, faults=kept * each.faults, stray=sqrt(kept) * each.stray, **usual))
        for share, each in layer.templates
    )
    return replace(layer, templates=tuple(templates))


def _ideal(forecasts: Sequence[LayerForecast]) -> list[LayerForecast]:
    """The same layers with shot noise alone."""

    def ideal(layer: LayerForecast) -> LayerForecast:
        templates = (
            (share, replace(each, faults=0 * each.faults, misread=0 * each.misread, stray=0.0))
            for share, each in layer.templates
        )
        return LayerForecast(tuple(templates), layer.gain)

    return list(map(ideal, forecasts))
