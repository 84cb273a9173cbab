import multiprocessing
import subprocess
import sys

import cirq
import cirq_google
import joblib
import numpy as np
import pytest
import qsimcirq

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, ProductLayer, RotationLayer
from qrbm_compile.program import compile
from qrbm_compile.runtime import density, run, sample
from qrbm_compile.runtime.simulate import simulator
from qrbm_compile.runtime.simulate.contraction import contractions, live_qubits
from tests.runtime.conftest import inputs, rotation


def test_both_methods_agree_with_the_stock_noisy_machine(monkeypatch):
    # Both outputs are exactly 1, where any noise shows most.
    program = compile(RotationLayer(np.full((3, 2), np.pi), [np.pi / 2] * 2), "weber")
    x = np.array([[1, 0, 1]])
    stock = qsimcirq.QSimSimulator(noise=program.target.noise_model(), seed=0)
    expected = run(program, x, stock, 3000)
    scatter = np.sqrt(expected.raw * (1 - expected.raw) / 3000)
    assert (1 - expected.raw > 7 * scatter).all()
    exact = run(program, x, "qvm", 100_000)
    monkeypatch.setattr(density, "MAX_STATE", 0)
    trajectories = run(program, x, "qvm", 3000)
    for other in (expected, trajectories):
        assert (abs(other.raw - exact.raw) < 4 * scatter).all()


@pytest.mark.parametrize("max_state", [density.MAX_STATE, 0])
def test_units_that_never_touch_are_simulated_apart(max_state, monkeypatch):
    monkeypatch.setattr(density, "MAX_STATE", max_state)
    layer = ProductLayer(np.random.default_rng(0).uniform(0.5, 1.2, (3, 20)), 0.5)
    program, X = compile(layer), inputs(2, 3)
    assert len(program.circuits(X[0])[0].all_qubits()) > simulator.MAX_LIVE_QUBITS
    result = run(program, X)
    assert (abs(result.probabilities - layer.probabilities(X)) < 4 * result.stderr).all()


def test_many_visibles_are_no_obstacle():
    layer, X = rotation(40, 2, spread=0.2), inputs(2, 40)
    result = run(compile(layer), X)
    assert (abs(result.probabilities - layer.probabilities(X)) < 4 * result.stderr).all()


@pytest.mark.parametrize("shape", [(8, 8), (16, 8), (32, 4)])
def test_few_qubits_are_alive_besides_the_hidden_ones(shape):
    circuit = compile(rotation(*shape)).layers[0].groups[0].circuit()
    assert contractions(circuit.all_operations())[0].peak <= 4 ** (shape[1] + 3)


def test_results_follow_the_seed_and_not_the_workers(two_layers, monkeypatch):
    monkeypatch.setattr(simulator, "_TASK_SECONDS", 1e-3)
    X = inputs(9, 5)
    alone = run(two_layers, X, seed=3, workers=1).samples()
    np.testing.assert_array_equal(run(two_layers, X, seed=3, workers=3).samples(), alone)
    assert (run(two_layers, X, seed=4).samples() != alone).any()
    same_rows = run(two_layers, X[[0] * 9]).samples(0)
    assert len(np.unique(same_rows, axis=0)) == 9


def test_a_parallel_run_starts_no_process_that_could_outlive_it():
    before, during = set(multiprocessing.active_children()), set()

    def look(*shots):
        during.update(multiprocessing.active_children())

    run(compile(rotation(2, 2)), inputs(600, 2), shots=10, workers=2, progress=look)
    assert during <= before


def test_another_joblib_backend_gives_the_same_result():
    program, X = compile(rotation(2, 2)), inputs(3, 2)
    with joblib.parallel_config(backend="loky"):
        shared = run(program, X, "qvm", workers=2).samples()
    np.testing.assert_array_equal(shared, run(program, X, "qvm").samples())


def test_a_wide_joint_layer_without_noise_needs_a_small_state():
    layer, X = rotation(16, 10, spread=0.3), inputs(3, 16)
    program = compile(layer)
    (tile,) = program.layers[0].tiles()
    order = contractions(tile.circuit().all_operations())[0]
    channels = density.compressed(order.channels(tile.symbols(), tile.values(X)))
    assert max(density.state_sizes(channels)) < order.peak / 20
    result = run(program, X, shots=10_000)
    assert (abs(result.probabilities - layer.probabilities(X)) < 4 * result.stderr).all()


def test_a_machine_with_more_bits_than_any_table_holds_is_sampled():
    rng = np.random.default_rng(0)
    machine = BoltzmannMachine(rng.normal(0, 0.4, (34, 2)), rng.normal(size=34), [0.3, -0.5])
    samples = sample(compile(machine), shots=4000)
    assert samples.moment_error < 2 * samples.moment_floor


def test_without_noise_the_controls_of_a_machine_are_classical_bits(monkeypatch):
    rng = np.random.default_rng(0)
    program = compile(BoltzmannMachine(rng.normal(0, 1, (8, 6)), np.zeros(8), np.zeros(6)))
    order = contractions(program.circuits()[0].all_operations())[0]
    channels = density.compressed(order.channels([], np.empty((1, 0))), only_bits=True)
    assert max(live_qubits(channels)) <= max(order.live) - 3
    monkeypatch.setattr(density, "MAX_STATE", 0)
    samples = sample(program, shots=5000)
    assert samples.distance < 1.1 * samples.distance_floor


def test_noise_is_added_once_for_all_rebound_programs(monkeypatch):
    program = compile(rotation(3, 2), joint=False, twirl=True)
    run(program, inputs(2, 3), "qvm", 4000)
    monkeypatch.setattr(simulator, "with_noise", None)
    layer, X = rotation(3, 2, seed=5), inputs(2, 3)
    result = run(program.rebind(layer), X, "qvm", 4000)
    assert result.probabilities == pytest.approx(layer.probabilities(X), abs=0.05)


def virtual_machine():
    engine = cirq_google.engine.create_noiseless_virtual_engine_from_latest_templates()
    return engine.get_sampler("willow_pink")


@pytest.mark.parametrize("make", [lambda: "qvm", cirq.DensityMatrixSimulator, virtual_machine])
def test_units_side_by_side_fit_any_simulator(make):
    layer, X = rotation(1, 26), inputs(1, 1)
    program = compile(layer, joint=False)
    assert max(len(group.circuit().all_qubits()) for group in program.groups) > 20
    result = run(program, X, make(), 2000)
    assert result.probabilities == pytest.approx(layer.probabilities(X), abs=0.08)


def test_nothing_needs_qsim():
    code = (
        "import sys; sys.modules['qsimcirq'] = None; import qrbm_compile as q;"
        "from qrbm_compile.runtime import density; density.MAX_STATE = 0;"
        "print(q.run(q.compile(q.ProductLayer([[0.0]])), [1.0]).probabilities.item())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1.0"


@pytest.mark.parametrize("backend", ["simulator", "qvm"])
def test_a_wide_circuit_is_refused_before_any_work(backend):
    calls = []
    with pytest.raises(QRBMError, match=r"too wide.*max_qubits"):
        run(compile(rotation(24, 24)), inputs(1, 24), backend, progress=lambda *c: calls.append(c))
    assert not calls


def test_a_target_without_noise_is_not_simulated_as_if_it_had_some():
    with pytest.raises(QRBMError, match="no noise model"):
        run(compile(rotation(2, 2), "ideal"), inputs(1, 2), "qvm")
