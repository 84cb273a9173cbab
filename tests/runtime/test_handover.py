import cirq
import numpy as np
import pytest

import qrbm_compile as qrbm
from qrbm_compile.errors import QRBMError
from qrbm_compile.program import compile
from qrbm_compile.runtime import estimate, next_jobs, run
from tests.runtime.conftest import inputs, rotation


def test_own_jobs_give_what_run_gives(two_layers):
    X, sampler, results, rounds = inputs(2, 5), cirq.Simulator(seed=1), [], 0
    while jobs := next_jobs(two_layers, X, results, shots=50):
        results += [sampler.run_sweep(job.circuit, job.sweep, job.shots) for job in jobs]
        rounds += 1
    own, expected = estimate(two_layers, X, results), run(two_layers, X, cirq.Simulator(seed=1), 50)
    assert rounds == 2
    np.testing.assert_array_equal(own.probabilities, expected.probabilities)
    np.testing.assert_array_equal(own.stderr, expected.stderr)


def test_results_of_bound_circuits_are_read_too(two_layers):
    x, sampler = inputs(1, 5)[0], cirq.Simulator(seed=0)
    results = [sampler.run(circuit, repetitions=3000) for circuit in two_layers.circuits(x)]
    result = estimate(two_layers, x, results)
    assert (abs(result.probabilities - two_layers.network.probabilities(x)) < 0.04).all()


def test_results_that_do_not_fit_are_refused():
    program, X = compile(rotation(2, 2)), inputs(3, 2)
    (job,) = next_jobs(program, X, shots=10)
    results = cirq.Simulator().run_sweep(job.circuit, job.sweep, job.shots)
    (rest,) = next_jobs(program, X, results[:1], shots=10)
    np.testing.assert_array_equal(rest.values, job.values[1:])

    def fake(key, shape):
        return cirq.ResultDict(measurements={key: np.zeros(shape, dtype=int)})

    for wrong, cause in [
        (results[:2], "missing"),
        ([results, results], "6 results were given"),
        ([fake("other", (10, 2))] * 3, "lacks the measurement"),
        ([fake("units", (10, 3))] * 3, "should give"),
        ([*results[:2], fake("units", (9, 2))], "differ"),
        (np.zeros((3, 10, 2)), "cirq.Result"),
    ]:
        with pytest.raises(QRBMError, match=cause):
            estimate(program, X, wrong)


def test_results_out_of_order_are_refused():
    layer = qrbm.RotationLayer([[1.0, 2.0], [0.5, -1.0]], [0.0, 0.3])
    program, X = qrbm.compile(layer, max_qubits=3), [[0.1, 0.9], [0.8, 0.3]]
    simulator = cirq.Simulator(seed=0)
    (job,) = qrbm.next_jobs(program, X, shots=10)
    with pytest.raises(qrbm.QRBMError, match="out of order"):
        qrbm.estimate(program, X, simulator.run_sweep(job.circuit, job.sweep, 10)[::-1])
    by_row = [
        simulator.run(circuit, repetitions=4000) for x in X for circuit in program.circuits(x)
    ]
    with pytest.raises(qrbm.QRBMError, match="order='rows'"):
        qrbm.estimate(program, X, by_row)
    found = qrbm.estimate(program, X, by_row, order="rows").probabilities
    assert found == pytest.approx(layer.probabilities(X), abs=0.03)


def sweeps(jobs, sampler):
    return [
        result for job in jobs for result in sampler.run_sweep(job.circuit, job.sweep, job.shots)
    ]


@pytest.fixture(scope="module")
def framed():
    network = qrbm.Network([rotation(4, 2), rotation(2, 1, seed=1, spread=2)], joint=False)
    program = compile(network)
    assert program.groups[0].frames == 4
    return program


@pytest.mark.parametrize(("shots", "mitigation"), [(1, "none"), (3, "none"), (30, "readout")])
def test_frames_and_split_jobs_are_read_back(framed, shots, mitigation):
    X, sampler, results = inputs(2, 4), cirq.Simulator(seed=1), []
    options = {"mitigation": mitigation, "limits": qrbm.runtime.JobLimits(row_shots=5)}
    while jobs := next_jobs(framed, X, results, shots=shots, **options):
        results += sweeps(jobs[:1], sampler)
    result = estimate(framed, X, results, **options)
    assert result.samples().shape == (2, shots, 1)
    ones = sum(found.records["units"].sum() for found in results)
    assert ones == result.samples(0).sum() + result.samples(1).sum()


@pytest.mark.parametrize("frames", [False, True])
def test_exported_layers_had_exact_inputs_and_inherit_no_error(framed, frames):
    X, sampler, swept = inputs(2, 4), cirq.Simulator(seed=0), []
    for layer, exact in framed.exact_inputs(X):
        for tile in layer.tiles():
            shares = tile.frames if frames else 1
            for frame in range(shares):
                sweep = tile.sweep(exact, frame=frame)
                swept += sampler.run_sweep(tile.circuit(), sweep, 400 // shares)
    bare = [cirq.ResultDict(records=result.records) for result in swept]
    told = {"exact_inputs": True} if frames else {}
    for result in (estimate(framed, X, swept), estimate(framed, X, bare, order="jobs", **told)):
        share = (400 * result.raw + 2) / 404
        assert result.stderr == pytest.approx(np.sqrt(share * (1 - share) / 404))
        np.testing.assert_array_equal(result.probabilities, result.samples().mean(axis=1))
    assert (
        estimate(framed, X, bare, order="jobs", exact_inputs=False).stderr > result.stderr
    ).all()


def test_a_later_layers_results_are_checked_against_their_values(two_layers):
    X, sampler = inputs(3, 5), cirq.Simulator(seed=0)
    first = sweeps(next_jobs(two_layers, X, shots=200), sampler)
    second = sweeps(next_jobs(two_layers, X, first, shots=200), sampler)
    for wrong in (second[::-1], second[1:2]):
        with pytest.raises(QRBMError, match="out of order"):
            next_jobs(two_layers, X, first + wrong, shots=200)
    with pytest.raises(QRBMError, match="out of order"):
        estimate(two_layers, X, first + second[::-1])


def test_an_export_whose_tiles_differ_in_frames_is_read(tmp_path):
    layer = qrbm.ProductLayer([[0.4, 0.9], [0.7, 0]], mask=[[True, True], [True, False]])
    program, X, simulator = compile(layer, joint=False), inputs(3, 2), cirq.Simulator(seed=0)
    assert {group.frames for group in program.groups} == {1, 4}
    files = program.export(tmp_path / "out", X, frames=True)
    circuits = [cirq.read_json(tmp_path / "out" / entry["file"]) for entry in files]
    results = [simulator.run(circuit, repetitions=1000) for circuit in circuits]
    result = estimate(program, X, results, order="jobs")
    assert sorted(set(result.layers[0].shots.flat)) == [1000, 4000]
    assert result.probabilities == pytest.approx(layer.probabilities(X), abs=0.05)
