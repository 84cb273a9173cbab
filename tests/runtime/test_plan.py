import cirq_google
import numpy as np
import pytest
from cirq_google.api import v2
from cirq_google.engine import engine_validator

from qrbm_compile.program import compile
from qrbm_compile.runtime import plan, run
from tests.runtime.conftest import inputs, rotation


class Recorder:
    """A backend on which only the first shot of each job reads 1."""

    def __init__(self):
        self.jobs = []

    def __call__(self, jobs):
        for job in jobs:
            self.jobs.append(job)
            bits = np.zeros((len(job.values), job.shots, len(job.circuit[-1].qubits)), dtype=bool)
            bits[:, 0] = True
            yield bits


@pytest.mark.parametrize("mitigation", ["none", "twins"])
def test_the_plan_counts_what_is_sent_and_a_rerun_sends_the_same(two_layers, mitigation):
    first, second = Recorder(), Recorder()
    for backend in (first, second):
        run(two_layers, inputs(7, 5), backend, 100, mitigation=mitigation)
    planned = plan(two_layers, 7, 100, mitigation=mitigation)
    assert planned.jobs == len(first.jobs)
    assert planned.rows == sum(len(job.values) for job in first.jobs)
    assert planned.shots == sum(len(job.values) * job.shots for job in first.jobs)
    assert planned.shots - planned.mitigation_shots == plan(two_layers, 7, 100).shots
    for one, other in zip(first.jobs, second.jobs, strict=True):
        assert one.circuit == other.circuit
        np.testing.assert_array_equal(one.values, other.values)


@pytest.mark.parametrize(("rows", "shots", "jobs"), [(11, 10**6, 3), (2, 6_000_001, 4)])
def test_jobs_keep_to_the_repetition_limit(rows, shots, jobs):
    backend = Recorder()
    result = run(compile(rotation(1, 1)), inputs(rows, 1), backend, shots)
    repetitions = [len(job.values) * job.shots for job in backend.jobs]
    assert max(repetitions) <= engine_validator.MAX_TOTAL_REPETITIONS
    assert (len(repetitions), sum(repetitions)) == (jobs, rows * shots)
    assert np.flatnonzero(result.samples()[-1]).tolist() == list(range(0, shots, 5_000_000))


def test_jobs_keep_to_the_size_limit_and_rows_keep_their_order():
    program, backend, X = compile(rotation(32, 2)), Recorder(), inputs(9000, 32)
    run(program, X, backend, 1)
    job = backend.jobs[0]
    size = v2.run_context_to_proto(job.sweep, job.shots).ByteSize()
    size += cirq_google.CIRCUIT_SERIALIZER.serialize(job.circuit).ByteSize()
    assert 0.7 < size / engine_validator.MAX_MESSAGE_SIZE < 1
    sent = np.concatenate([job.values for job in backend.jobs])
    np.testing.assert_allclose(sent[::999], next(program.layers[0].tiles()).values(X[::999]))
