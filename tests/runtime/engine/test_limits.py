import json

import cirq
import numpy as np
import pytest

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Network
from qrbm_compile.model import save
from qrbm_compile.runtime import JobLimits, engine
from tests.oracles import random_rotation
from tests.runtime.engine.conftest import (
    ENGINE,
    JOBS,
    NETWORK,
    SHOTS,
    X,
    assert_complete,
    prepare,
    prepare_twirled,
)
from tests.runtime.engine.server import Code


def zeros(circuit, sweep, shots, seed):
    """For jobs that are too large to simulate."""
    return cirq.ZerosSampler().run_sweep(circuit, sweep, shots)


def assert_sent_as_priced(cost, server):
    rows, shots, seconds = np.array(server.sent).T
    assert (cost.programs, cost.jobs) == (len(server.programs), len(server.jobs))
    assert (cost.rows, cost.shots) == (rows.sum(), rows @ shots)
    assert cost.seconds == pytest.approx(seconds.sum())


def test_a_dry_run_prices_exactly_the_jobs_that_are_sent(server):
    limits = JobLimits(shots=3000)
    run = prepare_twirled(shots=2003, max_qubits=2, limits=limits)  # Uneven frames, and tiles.
    run.submit()
    cost = engine.dry_run(run.program, len(X), 2003, mitigation="twins", limits=limits)
    assert str(cost) == str(run.cost)
    assert_sent_as_priced(cost, server)


@pytest.mark.parametrize(
    ("shape", "joint", "rows", "shots"),
    [((2, 1), True, 5, 400_000), ((64, 4), True, 80, 8), ((64, 4), False, 24, 8)],
    ids=["too many shots", "too long", "too long in frames"],
)
def test_jobs_keep_within_googles_limits(server, shape, joint, rows, shots):
    server.snapshot, server.sample = "willow", zeros
    inputs = np.random.default_rng(0).random((rows, shape[0]))
    run = prepare(
        Network([random_rotation(*shape)], joint), inputs, shots=shots, limits=None, twirl=not joint
    )
    assert run.cost.shots > server.max_shots or run.cost.seconds > server.max_seconds
    run.submit()
    assert_sent_as_priced(run.cost, server)


def test_a_reservation_allows_larger_jobs(qrbm, server):
    save(BoltzmannMachine([[1.5]], [0.2], [-0.4]), "rbm.npz")
    command = "sample", "rbm.npz", *ENGINE, "--shots", 9_000_000, "--dry-run", "--json"
    shots, seconds = ("--max-job-shots", 10**7), ("--max-job-seconds", 3600)
    jobs = [json.loads(qrbm(*command, *more).out)["jobs"] for more in ((), shots, shots + seconds)]
    assert jobs == [7, 2, 1]


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(("max_shots", "jobs"), [(3000, 10), (1000, 20)])
def test_lower_limits_split_what_was_too_large(server, at_once, max_shots, jobs):
    server.max_shots, server.refuses_at_once = max_shots, at_once
    with pytest.raises(QRBMError, match="lower --max-job-shots"):
        prepare(max_in_flight=1).submit()
    result = prepare(limits=JobLimits(shots=max_shots)).submit()
    assert np.abs(result.probabilities - NETWORK.probabilities(X)).max() < 0.05
    assert (len(server.sent), sum(a * b for a, b, _ in server.sent)) == (jobs, 10 * SHOTS)
    status = engine.status("run")
    assert status.finished and len(status.jobs) == jobs
    assert np.array_equal(status.bits(0)[0], result.samples(0)[0, : min(SHOTS, max_shots)])


def test_limits_may_change_again_and_again_and_no_shot_is_paid_for_twice(server):
    server.refuse("before", "CreateQuantumJob", Code.ABORTED, nth=2)
    with pytest.raises(QRBMError):
        prepare().submit()
    server.refuse("after", "CreateQuantumJob", Code.ABORTED)
    with pytest.raises(QRBMError):
        prepare(limits=JobLimits(shots=SHOTS)).submit()
    result = prepare().submit()
    assert_complete(result, server, JOBS)
    assert sum(rows * shots for rows, shots, _ in server.sent) == 10 * SHOTS
    assert result.cost == pytest.approx(sum(seconds for *_, seconds in server.sent))
