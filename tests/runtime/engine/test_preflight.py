from dataclasses import replace

import cirq
import pytest
import sympy
from cirq_google.engine import runtime_estimator

from qrbm_compile.errors import QRBMError
from qrbm_compile.program import compile
from qrbm_compile.runtime.engine import dry_run
from qrbm_compile.runtime.providers.engine.preflight import find_fault
from qrbm_compile.target import load_target
from tests.runtime.engine.conftest import NETWORK

a, b, far = cirq.GridQubit(4, 5), cirq.GridQubit(4, 6), cirq.GridQubit(8, 8)


@pytest.mark.parametrize(
    ("moments", "fault"),
    [
        ([cirq.CNOT(a, b), cirq.measure(a)], "not supported"),
        ([cirq.CZ(a, far), cirq.measure(a)], "pair"),
        ([cirq.X(a) ** sympy.sin(sympy.Symbol("s")), cirq.measure(a)], "sin"),
        ([cirq.measure(a), cirq.X(b)], "last moment"),
        ([cirq.X(a)], "last moment"),
        ([cirq.CZ(a, b), cirq.X(a)] * 600 + [cirq.measure(a)], "40,800 ns"),
    ],
)
def test_what_the_service_would_refuse_is_found(moments, fault):
    assert fault in find_fault(cirq.Circuit.from_moments(*moments), load_target("willow_pink"))


@pytest.mark.parametrize("target", ["willow_pink", "weber", "rainbow"])
def test_googles_chips_pass_and_are_priced_by_googles_formula(target):
    program = compile(NETWORK.layers[0], target)
    cost = dry_run(program, rows=7, shots=250_000, mitigation="none")
    circuit = program.layers[0].groups[0].circuit()
    seconds = (
        runtime_estimator.estimate_run_sweep_time(circuit, [{}] * n, 250_000) for n in (5, 2)
    )
    assert (cost.jobs, cost.shots, cost.seconds) == (2, 1_750_000, pytest.approx(sum(seconds)))


def test_a_target_that_is_not_googles_is_refused():
    with pytest.raises(QRBMError, match="line is not a Google device"):
        dry_run(compile(NETWORK, "line"))


def test_readout_is_not_corrected_with_figures_that_are_only_typical():
    willow = load_target("willow_pink")
    unread = replace(willow, calibration=replace(willow.calibration, assumed=("readout_error",)))
    program = compile(NETWORK, unread)
    with pytest.raises(QRBMError, match="no readout errors"):
        dry_run(program, mitigation="readout")
    assert dry_run(program, mitigation="twins").mitigation_shots
