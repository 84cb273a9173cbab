import cirq
import cirq_google
import numpy as np
import pytest
from cirq_google import engine

from qrbm_compile.errors import QRBMError
from qrbm_compile.target import Target, load_target

CZ_ERROR = "two_qubit_parallel_cz_gate_xeb_pauli_error_per_cycle"
LIVE_NAMES = {
    CZ_ERROR: "cz_inferred_gate_error_pauli",
    "single_qubit_p00_error": "zero_error",
    "single_qubit_p11_error": "one_error",
    "single_qubit_rb_pauli_error_per_gate": "sq_rb_pauli_error",
}
DEVICE = engine.create_device_from_processor_id("willow_pink")
METRICS = engine.load_median_device_calibration("willow_pink")


def willow_with(metrics):
    return Target.from_device(DEVICE, cirq_google.Calibration(metrics=metrics))


def noisy_state(target, model):
    a, b = (target.qubits[index] for index in target.couplers[7])
    turn = cirq.PhasedXZGate(x_exponent=0.4, z_exponent=0.3, axis_phase_exponent=0.1)
    moments = [turn.on_each(a, b), target.two_qubit_gate(b, a)] * 3
    noisy = cirq.Circuit.from_moments(*moments, cirq.measure(a, b)).with_noise(model)
    unmeasured = cirq.Circuit(op for op in noisy.all_operations() if not cirq.is_measurement(op))
    return cirq.DensityMatrixSimulator().simulate(unmeasured).final_density_matrix


@pytest.mark.parametrize(
    ("name", "qubits", "couplers", "gate", "two_qubit_ns", "readout_ns"),
    [
        ("willow_pink", 105, 182, "cz", 42, 600),
        ("weber", 53, 86, "sqrt_iswap", 32, 4000),
        ("rainbow", 23, 32, "sqrt_iswap", 32, 4000),
    ],
)
def test_builtins_have_the_figures_of_googles_model(
    name, qubits, couplers, gate, two_qubit_ns, readout_ns
):
    target, stock = load_target(name), engine.load_device_noise_properties(name)
    figures = target.calibration
    assert (len(target.qubits), len(target.couplers), target.gate) == (qubits, couplers, gate)
    assert (figures.two_qubit_ns, figures.readout_ns) == (two_qubit_ns, readout_ns)
    for field in "t1_ns", "tphi_ns":
        assert np.allclose(
            getattr(figures, field), [*map(getattr(stock, field).get, target.qubits)]
        )
    assert np.allclose(figures.readout_error, [*map(stock.readout_errors.get, target.qubits)])


def test_a_model_built_from_the_figures_is_googles_own():
    target = willow_with(dict(METRICS))
    stock = cirq_google.NoiseModelFromGoogleNoiseProperties(
        engine.load_device_noise_properties("willow_pink")
    )
    assert np.allclose(
        noisy_state(target, target.noise_model()), noisy_state(target, stock), atol=1e-6
    )


def test_live_names_give_the_same_errors_and_a_model_that_has_them():
    live = willow_with({new: METRICS[old] for old, new in LIVE_NAMES.items()})
    for field in "coupler_error", "gate_error", "readout_error":
        old = getattr(load_target("willow_pink").calibration, field)
        assert np.array_equal(getattr(live.calibration, field), old)
    assert "t1_ns" in live.calibration.assumed

    qubit = live.qubits[0]
    noisy = cirq.Circuit(cirq.measure(qubit)).with_noise(live.noise_model())
    before_reading = cirq.final_density_matrix(noisy[:1])
    assert before_reading[1, 1] == pytest.approx(METRICS["single_qubit_p00_error"][qubit,][0])


def test_what_a_calibration_leaves_out_is_dropped_or_avoided():
    metrics = {name: dict(metric) for name, metric in METRICS.items()}
    missing, unmeasurable = list(metrics[CZ_ERROR])[:2]
    del metrics[CZ_ERROR][missing], metrics["single_qubit_rb_pauli_error_per_gate"][missing[0],]
    metrics[CZ_ERROR][unmeasurable] = [float("nan")]
    target = willow_with(metrics)
    assert len(target.couplers) == 180
    assert not target.graph.has_edge(*missing) and not target.graph.has_edge(*unmeasurable)
    gate_errors = target.calibration.gate_error
    assert gate_errors[target.qubit_index(missing[0])] == gate_errors.max()


@pytest.mark.parametrize("metric", ["single_qubit_p00_error", "single_qubit_p11_error"])
def test_a_qubit_without_a_readout_metric_is_not_used(metric):
    qubit = cirq.GridQubit(5, 6)
    others = {key: value for key, value in METRICS[metric].items() if key != (qubit,)}
    target = willow_with({**METRICS, metric: others})
    assert set(target.qubits) == DEVICE.metadata.qubit_set - {qubit}
    assert target.calibration.readout_error.shape == (104, 2)


def test_a_calibration_under_unknown_names_is_refused():
    with pytest.raises(QRBMError, match="cz_inferred_gate_error_pauli"):
        willow_with({"cz_error": METRICS[CZ_ERROR]})


def test_only_an_offered_and_calibrated_gate_can_be_asked_for():
    assert load_target("weber", gate="Sycamore").two_qubit_gate == cirq_google.SYC
    with pytest.raises(QRBMError, match="no errors for the cz gate"):
        load_target("weber", gate="cz")
    with pytest.raises(QRBMError, match="has no syc gate"):
        load_target("willow_pink", gate="syc")


def test_a_device_alone_is_uncalibrated():
    target = Target.from_device(cirq_google.Sycamore)
    assert (len(target.qubits), target.gate, target.calibrated) == (54, "sqrt_iswap", False)
