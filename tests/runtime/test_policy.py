"""Automatic shots and budgets, on trained classifiers."""

import re
from functools import cache

import numpy as np
import pytest
from cirq_google.engine.runtime_estimator import estimate_run_sweep_time
from hypothesis import given, settings
from hypothesis import strategies as st

import qrbm_compile as qrbm
from qrbm_compile.runtime import Backend

pytestmark = pytest.mark.filterwarnings("ignore::qrbm_compile.runtime.RunWarning")


@cache
def trained(hidden=0):
    features = qrbm.BandEnergies(16)
    (train, y), (test, _) = qrbm.simulate_gearbox(20), qrbm.simulate_gearbox(40, seed=1)
    model = qrbm.QRBMClassifier(hidden or (), fan_in=4).fit(features.fit_transform(train), y)
    return model.network_, model.network_inputs(features.transform(test))


@cache
def compiled(hidden=0, target="fake_kingston", max_qubits=None):
    return qrbm.compile(trained(hidden)[0], target, max_qubits)


class Fixed(Backend):
    """Every bit is a coin with this chance, whatever the circuit."""

    def __init__(self, chance):
        self.chance, self.jobs, self.rng = chance, [], np.random.default_rng(0)

    def __call__(self, jobs):
        for job in jobs:
            self.jobs.append(job)
            shape = len(job.values), job.shots, len(job.circuit[-1].qubits)
            yield self.rng.random(shape) < self.chance


@pytest.mark.parametrize("hidden", [0, 16])
def test_automatic_shots_give_the_exact_classes_for_far_less(hidden):
    (network, X), program = trained(hidden), compiled(hidden, max_qubits=15)
    result, exact = qrbm.run(program, X, "qvm", "auto"), network.probabilities(X)
    agrees = result.probabilities.argmax(axis=1) == exact.argmax(axis=1)
    assert agrees.mean() >= 0.96 and agrees[result.clear].mean() >= 0.98
    assert result.clear.mean() > 0.8 and 1 < result.provenance["rounds"] <= 3
    assert result.cost <= qrbm.plan(program, len(X), "auto").most
    assert result.cost < qrbm.plan(program, len(X), result.shots).cost / 2
    gaps, shots = np.diff(np.sort(exact))[:, -1], result.layers[-1].shots.max(axis=1)
    assert gaps[shots == shots.max()].mean() < gaps[shots == shots.min()].mean() * 0.7


@settings(max_examples=8)
@given(st.floats(4.5, 40), st.sampled_from([0.5, 0.9]), st.sampled_from([None, "twins"]))
def test_a_budget_holds_even_if_no_row_ever_gets_clear(budget, chance, mitigation):
    program, X = compiled(16, max_qubits=30), trained(16)[1]
    options = {"budget": budget + 2, "mitigation": mitigation}
    try:
        result = qrbm.run(program, X, backend := Fixed(chance), "auto", **options)
    except qrbm.runtime.NoContrastError as error:
        result = error.result
    seconds = sum(len(job.values) * job.shots for job in backend.jobs) * 250e-6
    assert seconds + 2 * len(result.layers) < result.cost <= budget + 2


def test_the_shots_follow_the_bits_and_not_the_closed_form():
    (network, X), program = trained(), compiled()
    result = qrbm.run(program, X, Fixed(0.5), "auto")
    agrees = result.probabilities.argmax(axis=1) == network.probabilities(X).argmax(axis=1)
    assert agrees.mean() < 0.45 and result.clear.mean() < 0.1
    assert (result.layers[-1].shots.max(axis=1) == result.shots).mean() > 0.9


@pytest.mark.parametrize("shots", ["auto", 100])
def test_too_small_a_budget_is_refused_with_the_least_that_would_do(shots):
    program, X, backend = compiled(), trained()[1], Fixed(0.5)
    with pytest.raises(qrbm.QRBMError, match="too small") as caught:
        qrbm.run(program, X, backend, shots, budget=1)
    assert not backend.jobs
    least = float(re.search(r"would do is ([\d.]+) s", str(caught.value))[1])
    assert least - 0.11 < qrbm.run(program, X, backend, shots, budget=least).cost <= least


def test_a_larger_budget_buys_more_right_answers():
    (network, X), program = trained(), compiled()
    exact = network.probabilities(X).argmax(axis=1)
    runs = [qrbm.run(program, X, "qvm", "auto", budget=budget) for budget in (2.05, 2.3, 8)]
    small, middle, large = ((run.probabilities.argmax(axis=1) == exact).mean() for run in runs)
    assert small < middle <= large and large > 0.97


def test_ibm_gets_wide_circuits_and_google_narrow_ones_with_few_rows():
    X, widths = trained()[1], {}
    for target in "fake_kingston", "willow_pink":
        result = qrbm.run(compiled(0, target), X, backend := Fixed(0.5), 1000)
        widths[target] = max(len(job.circuit.all_qubits()) for job in backend.jobs)
    assert widths["fake_kingston"] > 100 and widths["willow_pink"] == 5
    assert sum(len(job.values) for job in backend.jobs) == 4 * len(X)
    seconds = (estimate_run_sweep_time(job.circuit, job.sweep, job.shots) for job in backend.jobs)
    assert result.cost == pytest.approx(sum(seconds))


def test_max_qubits_limits_the_copies_and_every_unit_finds_its_row():
    (network, X), program = trained(), compiled(max_qubits=23)
    qrbm.run(program, X, backend := Fixed(0.5), 4)
    assert {len(job.circuit.all_qubits()) for job in backend.jobs} == {20}
    result = qrbm.run(program, X[:37], shots=4000)
    assert abs(result.probabilities - network.probabilities(X[:37])).max() < 0.04


def test_skipped_rows_keep_their_places_and_cost_nothing():
    (network, X), program = trained(16), compiled(16, "willow_pink")
    skip = np.arange(20) % 4 == 1
    result = qrbm.run(program, X[:20], "qvm", skip=skip)
    assert np.isnan(result.probabilities).any(axis=1).tolist() == skip.tolist()
    assert not result.clear[skip].any() and result.cost == pytest.approx(
        qrbm.plan(program, 15).cost
    )
    assert abs(result.probabilities - network.probabilities(X[:20]))[~skip].max() < 0.1


def test_a_result_of_several_rounds_is_saved_whole(tmp_path):
    result = qrbm.run(compiled(16, max_qubits=15), trained(16)[1], "qvm", "auto")
    result.save(tmp_path / "result.npz")
    loaded = qrbm.load_result(tmp_path / "result.npz")
    assert (loaded.cost, repr(loaded)) == (result.cost, repr(result)) and "up to" in repr(result)
    np.testing.assert_array_equal(loaded.clear, result.clear)
    last = loaded.layers[-1]
    ones = np.bitwise_count(last.packed[:, 0]).sum(axis=-1)
    np.testing.assert_allclose(ones / last.shots, last.raw)
    assert loaded.samples().shape[1] == last.shots.min()


def test_closer_races_than_planned_get_further_shots():
    layer = qrbm.RotationLayer([[0.2, -0.2], [0.1, 0.1]], [-0.1, 0.1])  # Gaps stay under 0.1.
    X = np.random.default_rng(0).random((60, 2))
    program = qrbm.compile(layer, "fake_kingston", joint=False)
    plan, result = qrbm.plan(program, len(X), "auto"), qrbm.run(program, X, "qvm", "auto")
    assert result.shots > 2 * plan.rounds[-1]
    assert plan.cost < result.cost <= plan.most


def test_a_large_budget_is_not_spent_on_rows_that_are_clear():
    result = qrbm.run(compiled(), trained()[1], "qvm", "auto", budget=600)
    assert result.cost < 30
