"""tolerance="auto", held against the noisy machine's exact moments."""

from dataclasses import replace
from itertools import product

import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import load_digits

import qrbm_compile as qrbm
from qrbm_compile.passes.tolerance import predicted_errors
from qrbm_compile.runtime.density import distribution
from tests.oracles import exact_distribution, measured_distribution, random_machine, states

BARS = [np.repeat(rows, 3) for rows in product((0, 1), repeat=2)]
STRIPES = [np.tile(columns, 2) for columns in product((0, 1), repeat=3)]


@pytest.fixture(scope="module")
def machine():
    return qrbm.train_boltzmann(np.unique(BARS + STRIPES, axis=0), 3, updates=500)


def simulated_error(program):
    (circuit,), (n, m) = program.circuits(), program.network.shape
    noisy = distribution(circuit, program.target.noise_model())[0]
    bits = states(n + m)
    pairs = (bits[:, :n, None] * bits[:, None, n:]).reshape(-1, n * m)
    return abs((noisy - exact_distribution(program.network)) @ np.hstack([bits, pairs])).mean()


def covariance_error(program):
    (circuit,), (n, m) = program.circuits(), program.network.shape
    noisy = distribution(circuit, program.target.noise_model())[0]
    found, exact = (
        np.triu(np.cov(states(n + m)[:, :n].T, aweights=chances, ddof=0), 1)
        for chances in (noisy, exact_distribution(program.network))
    )
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def test_auto_keeps_the_correlations_of_digits():
    pixels = load_digits().images.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16) > 7
    program = qrbm.compile(qrbm.train_boltzmann(pixels, 4, updates=500), tolerance="auto")
    assert qrbm.sample(program, "qvm", 10_000).covariance_error < 0.4


@pytest.mark.parametrize("name", ["willow_pink", "weber"])
def test_auto_errs_about_as_little_as_the_best_tolerance_and_predicts_it(machine, name):
    target = qrbm.load_target(name)
    program = qrbm.compile(machine, target, tolerance="auto")
    others = [qrbm.compile(machine, target, tolerance=t) for t in (0, 0.1, 0.2, 0.4, 0.6, 0.9)]
    assert covariance_error(program) <= 1.25 * min(map(covariance_error, others))
    for each in program, others[0], others[-1]:
        assert 2 / 3 < each.report(shots=10**9).output_error / simulated_error(each) < 1.5
        predicted = predicted_errors(machine, each.groups[0].stages).covariance
        assert predicted == pytest.approx(covariance_error(each), abs=0.1)


def test_the_prediction_holds_with_more_hidden_units_than_visible(machine):
    program = qrbm.compile(machine.transposed(), tolerance=0.3)
    assert program.report(shots=10**9).output_error == pytest.approx(simulated_error(program), 0.3)


def test_the_report_names_a_tolerance_that_gives_the_same_circuit(machine):
    program = qrbm.compile(machine, tolerance="auto")
    report = program.report()
    assert program.options["tolerance"] == "auto"
    assert f" is {report.to_dict()['tolerance']}." in str(report)
    assert qrbm.compile(machine, tolerance=report.tolerance).circuits() == program.circuits()


def test_a_noiseless_target_gets_the_exact_circuit(machine):
    program = qrbm.compile(machine, "ideal", tolerance="auto")
    assert program.report().tolerance == 0
    for each in program, program.rebind(random_machine(6, 3)):
        expected = exact_distribution(each.network)
        assert measured_distribution(each.circuits()[0]) == pytest.approx(expected, abs=1e-9)


def test_a_better_chip_keeps_more_terms(machine):
    def chosen(scale):
        target = qrbm.Target.from_graph(nx.complete_graph(9))
        old = target.calibration
        errors = {name: scale * getattr(old, name) for name in ("coupler_error", "gate_error")}
        times = {name: getattr(old, name) / scale for name in ("t1_ns", "tphi_ns")}
        figures = replace(old, **errors, **times, readout_error=0 * old.readout_error)
        return qrbm.compile(machine, replace(target, calibration=figures), tolerance="auto")

    assert np.all(np.diff([chosen(scale).report().tolerance for scale in (0.01, 1, 20)]) > 0)


def test_a_machine_too_long_to_be_exact_compiles():
    assert qrbm.compile(random_machine(20, 10), "weber", tolerance="auto").report().tolerance > 0


def test_rebinding_takes_similar_weights_and_refuses_others(machine):
    program = qrbm.compile(machine, tolerance="auto")
    biases = machine.visible_bias, machine.hidden_bias
    tuned = program.rebind(qrbm.BoltzmannMachine(0.99 * machine.weights, *biases))
    assert tuned.circuits() != program.circuits()
    assert simulated_error(tuned) < 1.3 * simulated_error(program)
    with pytest.raises(qrbm.QRBMError, match="Compile the new machine"):
        qrbm.compile(random_machine(6, 3, spread=0), tolerance="auto").rebind(tuned.network)


@pytest.mark.parametrize("tolerance", ["best", "0.1", None, np.array([0.1, 0.2])])
def test_other_tolerances_are_refused(machine, tolerance):
    with pytest.raises(qrbm.QRBMError, match="must be 'auto', or"):
        qrbm.compile(machine, tolerance=tolerance)
