import cirq_google
import numpy as np
import pytest
from cirq_google.api import v2
from cirq_google.engine import engine_validator, runtime_estimator

from qrbm_compile.errors import QRBMError
from qrbm_compile.program import compile
from qrbm_compile.runtime import Backend, JobLimits, density, plan, run
from tests.runtime.conftest import inputs, rotation


class Recorder(Backend):
    """A backend on which only the first shot of each job reads 1."""

    def __init__(self, **limits):
        self.jobs, self.limits = [], JobLimits(**limits)

    def __call__(self, jobs):
        for job in jobs:
            self.jobs.append(job)
            bits = np.zeros((len(job.values), job.shots, len(job.circuit[-1].qubits)), dtype=bool)
            bits[:, 0] = True
            yield bits


class Threshold(Recorder):
    """A backend on which a bit always reads its likelier value, so that it tells its point."""

    def __call__(self, jobs):
        for job in jobs:
            self.jobs.append(job)
            width = len(job.circuit[-1].qubits)
            outcomes = np.arange(2**width)[:, None] >> np.arange(width)[::-1] & 1
            chances = density.distribution(job.circuit, None, job.symbols, job.values) @ outcomes
            yield np.repeat(chances[:, None] > 0.5, job.shots, axis=1)


@pytest.mark.parametrize("mitigation", ["none", "twins"])
def test_the_plan_counts_what_is_sent_and_a_rerun_sends_the_same(two_layers, mitigation):
    first, second = Threshold(shots=700), Threshold(shots=700)
    for backend in (first, second):
        run(two_layers, inputs(7, 5), backend, 10, mitigation=mitigation)
    planned = plan(two_layers, 7, 10, mitigation=mitigation, limits=first.limits)
    assert planned.jobs == len(first.jobs)
    assert planned.rows == sum(len(job.values) for job in first.jobs)
    assert planned.shots == sum(len(job.values) * job.shots for job in first.jobs)
    assert (
        planned.shots - planned.mitigation_shots == plan(two_layers, 7, 10, mitigation="none").shots
    )
    for one, other in zip(first.jobs, second.jobs, strict=True):
        assert one.circuit == other.circuit
        np.testing.assert_array_equal(one.values, other.values)


@pytest.fixture(scope="module")
def framed():
    program = compile(rotation(8, 3, spread=1.0), max_qubits=9, joint=False, twirl=True)
    assert [(len(group), group.frames) for group in program.groups] == [(3, 4)]
    return program


@pytest.mark.parametrize("shots", [1, 3, 4, 7, 50])
@pytest.mark.parametrize("limits", [{}, {"shots": 30}, {"row_shots": 5}])
def test_frames_share_the_shots_and_every_bit_finds_its_place(framed, shots, limits):
    backend, X = Threshold(**limits), inputs(3, 8)
    bits = run(framed, X, backend, shots).samples()
    expected = framed.network.probabilities(X) > 0.5
    np.testing.assert_array_equal(bits, np.repeat(expected[:, None], shots, axis=1))
    assert (
        len(backend.jobs) == plan(framed, 3, shots, mitigation="none", limits=backend.limits).jobs
    )
    assert limits or len(backend.jobs) <= 2
    for tile in plan(framed, 3, shots, mitigation="none").banks[0][0].tiles:
        rows = [tile.values(X[1], frame=frame)[0] for frame in range(4)]
        shares = [
            sum(job.shots * np.isclose(job.values, row).all(axis=1).sum() for job in backend.jobs)
            for row in rows
        ]
        assert sum(shares) == shots
        assert max(shares) - min(shares) <= 1


@pytest.mark.parametrize(
    ("n", "rows", "shots"), [(1, 11, 10**6), (1, 2, 6_000_001), (64, 120, 1000)]
)
def test_jobs_keep_to_googles_limits_and_come_close(n, rows, shots):
    backend, program = Recorder(), compile(rotation(n, 1))
    run(program, inputs(rows, n), backend, shots)
    repetitions = [len(job.values) * job.shots for job in backend.jobs]
    seconds = [
        runtime_estimator.estimate_run_sweep_time(job.circuit, job.sweep, job.shots)
        for job in backend.jobs
    ]
    assert 0.6 < max(max(repetitions) / 1_500_000, max(seconds) / 300) < 0.95
    assert sum(repetitions) == rows * shots
    assert plan(program, rows, shots, mitigation="none").seconds == pytest.approx(sum(seconds))


def test_jobs_keep_to_the_size_limit_and_rows_keep_their_order():
    program, backend, X = compile(rotation(32, 2)), Recorder(seconds=None), inputs(9000, 32)
    run(program, X, backend, 1)
    job = backend.jobs[0]
    size = v2.run_context_to_proto(job.sweep, job.shots).ByteSize()
    size += cirq_google.CIRCUIT_SERIALIZER.serialize(job.circuit).ByteSize()
    assert 0.7 < size / engine_validator.MAX_MESSAGE_SIZE < 1
    sent = np.concatenate([job.values for job in backend.jobs])
    np.testing.assert_allclose(sent[::999], next(program.layers[0].tiles()).values(X[::999]))


@pytest.mark.parametrize(
    "limits", [{"shots": 0}, {"seconds": "5"}, {"seconds": 1}, {"shots": None}]
)
def test_limits_that_no_job_could_keep_are_refused(limits):
    with pytest.raises(QRBMError, match="limit"):
        repr(plan(compile(rotation(2, 2)), limits=JobLimits(**limits)))
