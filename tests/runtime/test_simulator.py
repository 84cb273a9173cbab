import joblib
import numpy as np
import pytest
import qsimcirq

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import ProductLayer, RotationLayer
from qrbm_compile.program import compile
from qrbm_compile.runtime import density, run
from qrbm_compile.runtime.simulate import simulator
from tests.runtime.conftest import inputs, rotation


def test_both_methods_agree_with_the_stock_noisy_machine(monkeypatch):
    # Both outputs are exactly 1, where any noise shows most.
    program = compile(RotationLayer(np.full((3, 2), np.pi), [np.pi / 2] * 2), "weber")
    x = np.array([[1, 0, 1]])
    stock = qsimcirq.QSimSimulator(noise=program.target.noise_model(), seed=0)
    expected = run(program, x, stock, 3000)
    assert (1 - expected.raw > 7 * expected.stderr).all()
    exact = run(program, x, "qvm", 100_000)
    monkeypatch.setattr(density, "MAX_STATE", 0)
    trajectories = run(program, x, "qvm", 3000)
    for other in (expected, trajectories):
        assert (abs(other.raw - exact.raw) < 4 * expected.stderr).all()


@pytest.mark.parametrize("max_state", [density.MAX_STATE, 0])
def test_units_that_never_touch_are_simulated_apart(max_state, monkeypatch):
    monkeypatch.setattr(density, "MAX_STATE", max_state)
    layer = ProductLayer(np.random.default_rng(0).uniform(0.5, 1.2, (3, 20)), 0.5)
    program, X = compile(layer), inputs(2, 3)
    assert len(program.circuits(X[0])[0].all_qubits()) > simulator.MAX_QUBITS
    result = run(program, X)
    assert (abs(result.probabilities - layer.probabilities(X)) < 4 * result.stderr).all()


def test_many_visibles_are_no_obstacle():
    layer, X = rotation(40, 2, spread=0.2), inputs(2, 40)
    result = run(compile(layer), X)
    assert (abs(result.probabilities - layer.probabilities(X)) < 4 * result.stderr).all()


@pytest.mark.parametrize("shape", [(8, 8), (16, 8), (32, 4)])
def test_few_qubits_are_alive_besides_the_hidden_ones(shape):
    circuit = compile(rotation(*shape)).layers[0].groups[0].circuit()
    assert density.contract(circuit.all_operations()).peak <= 4 ** (shape[1] + 3)


def test_results_follow_the_seed_and_not_the_workers(two_layers, monkeypatch):
    monkeypatch.setattr(simulator, "_TASK_SECONDS", 1e-3)
    X = inputs(9, 5)
    alone = run(two_layers, X, seed=3, workers=1).samples()
    with joblib.parallel_config(backend="threading"):
        np.testing.assert_array_equal(run(two_layers, X, seed=3, workers=3).samples(), alone)
    assert (run(two_layers, X, seed=4).samples() != alone).any()
    same_rows = run(two_layers, X[[0] * 9]).samples(0)
    assert len(np.unique(same_rows, axis=0)) == 9


def test_worker_processes_give_the_same_result():
    program, X = compile(rotation(2, 2)), inputs(3, 2)
    alone, shared = (run(program, X, "qvm", workers=n).samples() for n in (1, 2))
    np.testing.assert_array_equal(shared, alone)


@pytest.mark.parametrize("backend", ["simulator", "qvm"])
def test_a_wide_circuit_is_refused_before_any_work(backend):
    calls = []
    with pytest.raises(QRBMError, match=r"too wide.*max_qubits"):
        run(compile(rotation(16, 16)), inputs(1, 16), backend, progress=lambda *c: calls.append(c))
    assert not calls


def test_a_target_without_noise_is_not_simulated_as_if_it_had_some():
    with pytest.raises(QRBMError, match="no noise model"):
        run(compile(rotation(2, 2), "ideal"), inputs(1, 2), "qvm")
