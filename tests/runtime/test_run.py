import json

import cirq
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Network, ProductLayer, RotationLayer
from qrbm_compile.program import compile
from qrbm_compile.runtime import RunWarning, estimates, measurement, plan, run
from tests.runtime.conftest import inputs, rotation


def z_scores(program, X, **options):
    result = run(program, X, **options)
    return (result.probabilities - program.network.probabilities(X)) / result.stderr


def assert_honest(scores):
    assert 0.92 < np.mean(abs(scores) < 2) < 0.985
    assert 0.8 < scores.std() < 1.1


def spread_product():
    rng = np.random.default_rng(0)
    return ProductLayer(np.pi / 2 - 0.2 * np.pi / 4 + rng.normal(0, 0.12, (40, 6)), 0.2)


@pytest.mark.parametrize("layer", [rotation(40, 6, spread=0.2), spread_product()])
def test_errors_of_a_tiled_layer_are_honest(layer):
    program = compile(layer, max_qubits=12)
    assert program.layers[0].factors > 1
    assert_honest(z_scores(program, inputs(100, 40)))


def test_errors_are_carried_through_layers_with_their_correlations():
    # The three hidden units nearly always agree, so their errors add up in the next layer.
    copies = RotationLayer(np.full((1, 3), np.pi), np.full(3, -np.pi / 2))
    adder = RotationLayer(np.full((3, 1), 1.5), [-2.2])
    assert_honest(z_scores(compile(Network([copies, adder])), np.full((500, 1), 0.5)))


def test_a_count_of_zero_has_an_error_also_in_a_product():
    dark = ProductLayer(np.zeros((6, 1)))
    for max_qubits in (None, 3):
        result = run(compile(dark, max_qubits=max_qubits), np.zeros(6))
        assert result.probabilities == 0
        assert 0 < result.stderr < 0.002


@given(st.integers(1, 5), st.integers(1, 3), st.integers(2, 8), st.integers(1, 30))
def test_any_shape_and_few_shots_give_probabilities_with_errors(n, m, max_qubits, shots):
    program = compile(rotation(n, m), "ideal", max_qubits=max_qubits)
    result = run(program, inputs(2, n), shots=shots)
    assert result.samples().shape == (2, shots, m)
    assert ((result.probabilities >= 0) & (result.probabilities <= 1)).all()
    assert (result.stderr > 0).all()


def test_a_later_layer_runs_on_measured_outputs():
    program = compile(Network([rotation(2, 2), rotation(2, 1)]))
    jobs = []

    def all_ones(given):
        for job in given:
            jobs.append(job)
            width = len(job.circuit[-1].qubits)
            yield np.ones((len(job.values), job.shots, width), dtype=bool)

    run(program, [0.3, 0.6], all_ones)
    np.testing.assert_allclose(jobs[1].values, next(program.layers[1].tiles()).values([1, 1]))


def test_exact_and_any_sampler(two_layers):
    X = inputs(2, 5)
    exact = run(two_layers, X, "exact")
    np.testing.assert_array_equal(exact.probabilities, two_layers.network.probabilities(X))
    assert not exact.stderr.any()
    with pytest.raises(QRBMError, match="kept no samples"):
        exact.samples()
    sampled = run(two_layers, X, cirq.Simulator(seed=0), 4000)
    assert (sampled.mitigation, sampled.provenance["backend"]) == ("none", "Simulator")
    assert (abs(sampled.probabilities - exact.probabilities) < 4 * sampled.stderr).all()


def test_samples_progress_and_the_saved_file(two_layers, tmp_path):
    calls = []
    result = run(two_layers, inputs(3, 5), shots=101, seed=7, progress=lambda *c: calls.append(c))
    total = plan(two_layers, 3, 101).shots
    assert (calls[0], calls[-1]) == ((0, total), (total, total))
    np.testing.assert_allclose(result.samples().mean(axis=1), result.probabilities)
    assert result.samples(0, factor=1).shape == (3, 101, 3)
    assert repr(result) == "Result(3 rows × 2 outputs, simulator, 101 shots, mitigation none)"
    assert f"{result.probabilities[2, 1]:.3f} ± " in result._repr_html_()

    result.save(tmp_path / "result.npz")
    with np.load(tmp_path / "result.npz") as saved:
        bits = np.unpackbits(saved["layer2_packed"], axis=-1, count=101)
        np.testing.assert_allclose(bits.mean(axis=-1)[:, 0], saved["probabilities"])
        origin = json.loads(saved["provenance"].item())
    assert (origin["target"], origin["seed"]) == ("willow_pink", 7)
    assert origin["versions"]["cirq-core"] == cirq.__version__
    with pytest.raises(QRBMError, match="already exists"):
        result.save(tmp_path / "result.npz")


def test_a_drawn_seed_is_recorded(two_layers):
    drawn = run(two_layers, inputs(1, 5), seed=None)
    again = run(two_layers, inputs(1, 5), seed=drawn.provenance["seed"])
    np.testing.assert_array_equal(again.samples(), drawn.samples())


def test_a_huge_run_keeps_only_its_counts(two_layers, monkeypatch):
    monkeypatch.setattr(measurement, "MAX_KEPT_BITS", 1000)
    monkeypatch.setattr(estimates, "_CELLS_AT_ONCE", 100)
    X = inputs(50, 5)
    result = run(two_layers, X)
    assert (abs(result.probabilities - two_layers.network.probabilities(X)) < 0.1).all()
    with pytest.raises(QRBMError, match="fewer rows"):
        result.samples()


def test_no_signal_is_announced_before_the_first_job():
    program = compile(rotation(200, 4), "weber", max_qubits=12)

    def never(jobs):
        raise AssertionError("A job was sent.")

    with pytest.raises(AssertionError), pytest.warns(RunWarning, match="signal"):
        run(program, inputs(1, 200), never)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"X": [0.5] * 4}, "shape"),
        ({"X": [2] * 5}, r"\[0, 1\]"),
        ({"X": np.empty((0, 5))}, "number of rows"),
        ({"backend": "willow"}, "backend must be"),
        ({"backend": cirq.Simulator}, "backend must be"),
        ({"backend": lambda jobs: iter(())}, "should give"),
        ({"shots": 0}, "shots"),
        ({"shots": 10**12}, "shots"),
        ({"seed": -1}, "seed"),
        ({"workers": 0}, "workers"),
        ({"mitigation": "magic"}, "mitigation must be"),
        ({"mitigation": "readout"}, "no noise"),
        ({"program": rotation(5, 2)}, "Program from compile"),
    ],
)
def test_mistakes_are_named(two_layers, options, cause):
    with pytest.raises(QRBMError, match=cause):
        run(**{"program": two_layers, "X": [0.5] * 5, **options})


def test_a_boltzmann_machine_is_sent_to_sample():
    with pytest.raises(QRBMError, match="Sample it"):
        run(compile(BoltzmannMachine([[1]], [0], [0])), [0.5])


@pytest.mark.parametrize("form", [np.ndarray.tolist, lambda bits: bits.astype(float)])
def test_a_function_may_yield_lists_or_numbers(form):
    bits = np.array([[[0], [1], [1], [1]]])
    result = run(compile(rotation(1, 1)), [0.5], lambda jobs: [form(bits) for _ in jobs], 4)
    assert result.probabilities == 0.75


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([[[[1], [-1]]]], "0 or 1.*-1"),
        ([[[[1], [0.5]]]], "0 or 1.*0.5"),
        ([[[[1], [np.nan]]]], "0 or 1.*nan"),
        ([[[["1"], ["0"]]]], "0 or 1.*'1'"),
        ([[[[1], [0, 1]]]], "unequal length"),
        ([{"0": 1, "1": 1}], "are a dict"),
        ([[[[1], [0]]]] * 2, "more results"),
        (None, "must yield"),
    ],
)
def test_a_function_that_yields_no_bits_is_refused(answers, cause):
    with pytest.raises(QRBMError, match=cause):
        run(compile(rotation(1, 1)), [0.5], lambda jobs: answers, 2)


@pytest.mark.parametrize("max_qubits", [None, 3])
@pytest.mark.parametrize("reads", [[], [2], [2, 900, 1500]])
def test_only_units_in_use_are_run(reads, max_qubits):
    first, last, X = rotation(4, 1800), rotation(1800, 2), inputs(5, 4)
    mask = np.zeros((1800, 2), dtype=bool)
    mask[reads, 0] = mask[reads[:1], 1] = True
    network = Network([first, RotationLayer(last.weights, last.bias, mask)], joint=False)
    result = run(compile(network, max_qubits=max_qubits), X)
    hidden = result.layers[0]
    assert np.flatnonzero(~np.isnan(hidden.probabilities).any(axis=0)).tolist() == reads
    assert (hidden.raw.shape, hidden.packed.shape[2]) == ((5, 1800), len(reads))
    assert np.flatnonzero(result.samples(0).any(axis=(0, 1))).tolist() == reads
    assert (abs(result.probabilities - network.probabilities(X)) < 4 * result.stderr).all()
    assert not result.joint
