"""Killed, dropped and cancelled runs, on a provider whose service chooses the ids."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import qrbm_compile as qrbm
from qrbm_compile import runtime
from qrbm_compile.runtime.providers import base
from qrbm_compile.target.price import IBMPrice
from tests.oracles import random_rotation
from tests.runtime.queue import Killed, Queue, Service

NETWORK = qrbm.Network([random_rotation(2, 2), random_rotation(2, 2, seed=1)], joint=False)
X = np.random.default_rng(0).random((9, 2))
FREE_JOBS = replace(qrbm.load_target("line"), price=IBMPrice(per_job=0.001))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda file: None)
    monkeypatch.setattr(base, "_FIRST_POLL_SECONDS", 0.001)


def run(service, folder, shots=401, max_qubits=6, **options):
    program = qrbm.compile(NETWORK, FREE_JOBS, max_qubits, twirl=True)
    return qrbm.run(program, X, Queue(service), shots, folder=folder, **options)


@pytest.mark.parametrize(
    "options", [{"mitigation": "twins"}, {"shots": "auto", "budget": 0.2}], ids=["fixed", "rounds"]
)
def test_a_run_killed_at_any_request_resumes_to_the_same_result(tmp_path, options):
    expected = run(whole := Service(), None, **options)
    assert expected.provenance["rounds"] > ("budget" in options)
    for request in range(1, whole.requests + 1, 1 + whole.requests // 8):
        service = Service()
        service.kill_at = request
        with pytest.raises(Killed):
            run(service, tmp_path / str(request), **options)
        result = run(service, tmp_path / str(request), **options)
        assert (service.shots, service.most_repeats) == (whole.shots, 1)
        assert len(service.sent) <= len(whole.sent) + 1
        assert sorted(result.provenance["job_ids"]) == sorted(service.submissions)
        np.testing.assert_array_equal(result.layers[0].shots, expected.layers[0].shots)
        assert abs(result.probabilities - expected.probabilities).max() < 0.15


def test_a_run_without_a_seed_resumes_with_the_twins_that_it_began_with(tmp_path):
    service = Service()
    service.kill_at = 3
    with pytest.raises(Killed):
        run(service, tmp_path, 4001, seed=None, mitigation="twins")
    result = run(service, tmp_path, 4001, seed=None, mitigation="twins")
    assert abs(result.probabilities - NETWORK.probabilities(X)).max() < 0.05


def test_a_run_resumed_with_fewer_copies_pays_for_no_task_twice_and_keeps_its_budget(tmp_path):
    service, program = Service(), qrbm.compile(NETWORK, FREE_JOBS.restricted_to(range(12)))
    service.kill_at, budget = 3, 1.01 * qrbm.plan(program, len(X), 1000, mitigation="none").cost
    with pytest.raises(Killed):
        qrbm.run(program, X, Queue(service), folder=tmp_path, budget=2 * budget)
    smaller = qrbm.compile(NETWORK, FREE_JOBS.restricted_to(range(9)))
    result = qrbm.run(smaller, X, Queue(service), folder=tmp_path, budget=2 * budget)
    assert all((layer.shots == 1000).all() for layer in result.layers)
    assert result.cost <= 2 * budget
    assert abs(result.probabilities - NETWORK.probabilities(X)).max() < 0.08


@pytest.mark.parametrize("fate", ["failed", "deleted"])
def test_only_a_job_that_failed_or_vanished_is_sent_again(tmp_path, fate):
    run(whole := Service(), None)
    service = Service()
    service.failing = {2}
    with pytest.raises(qrbm.QRBMError, match=r"job-2 failed \(the fridge is warm\)"):
        run(service, tmp_path)
    if fate == "deleted":
        del service.states["job-2"]
    run(service, tmp_path)
    assert (service.shots, service.most_repeats) == (whole.shots, 1)


def test_a_queued_run_is_seen_cancelled_and_resumed(tmp_path):
    service = Service()
    service.holding, service.kill_at = True, 9
    with pytest.raises(Killed):
        run(service, tmp_path)
    assert set(runtime.status(tmp_path).states) == {"submitted"}
    assert set(runtime.status(tmp_path, Queue(service)).states) == {"queued"}
    with pytest.raises(qrbm.QRBMError, match="only through the backend that sent them"):
        runtime.cancel(tmp_path)
    assert set(runtime.cancel(tmp_path, Queue(service)).states) == {"cancelled"}
    service.holding = False
    result = run(service, tmp_path)
    assert abs(result.probabilities - NETWORK.probabilities(X)).max() < 0.08
    assert service.most_repeats == 1 and runtime.status(tmp_path).finished


def test_an_interrupted_run_without_a_folder_leaves_nothing_in_the_queue():
    service = Service()
    service.holding, service.kill_at = True, 9
    with pytest.raises(Killed):
        run(service, None)
    assert set(service.states.values()) == {"cancelled"}


def test_further_shots_are_counted_and_priced():
    program = qrbm.compile(NETWORK.layers[0], FREE_JOBS, joint=False, twirl=False)
    plain, generous = (qrbm.run(program, X, Queue(Service(), extra), 100) for extra in (0, 28))
    assert (generous.shots, generous.samples().shape) == (128, (len(X), 128, 2))
    np.testing.assert_allclose(generous.samples().mean(axis=1), generous.probabilities)
    assert generous.cost - 0.001 == pytest.approx(1.28 * (plain.cost - 0.001))


def test_a_machine_gives_as_many_samples_as_were_asked_for():
    program = qrbm.compile(qrbm.BoltzmannMachine([[1.5]], [0.2], [-0.4]))
    assert len(qrbm.sample(program, Queue(Service(), extra_shots=24), 1000).visible) == 1000


def test_a_folder_of_format_3_is_finished(tmp_path):
    """Its first layer is done, and the second was recorded but never reached the service."""
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures/run_format_3", tmp_path / "run")
    result = run(service := Service(), folder, 40, max_qubits=3, mitigation="twins")
    assert service.sent == [[(192, 1), (72, 10)]]
    assert (abs(result.probabilities - NETWORK.probabilities(X)) < 4 * result.stderr).all()


def test_a_submission_that_cannot_be_looked_for_is_named_before_it_is_sent_again(
    tmp_path, monkeypatch
):
    monkeypatch.delattr(Queue, "find")
    service = Service()
    service.kill_at = 2  # The service has the job, and the runner lacks its id.
    with pytest.raises(Killed):
        run(service, tmp_path)
    assert runtime.status(tmp_path, Queue(service)).states == ("perhaps submitted",)
    with pytest.warns(runtime.RunWarning, match=f"submitting {next(iter(service.tags))}"):
        run(service, tmp_path)


def test_a_run_that_needs_smaller_jobs_goes_on_with_a_larger_budget(tmp_path):
    whole, service = Service(), Service()
    budget, small = 1.01 * run(whole, None).cost, runtime.JobLimits(shots=50)
    service.failing = {len(whole.sent)}
    with pytest.raises(qrbm.QRBMError, match="failed"):
        run(service, tmp_path, budget=budget)
    with pytest.raises(qrbm.QRBMError, match="still count"):
        run(service, tmp_path, budget=budget, limits=small)
    for _ in range(2):
        result = run(service, tmp_path, budget=2 * budget, limits=small)
        assert service.shots == whole.shots and result.cost <= 2 * budget


def test_shots_that_a_service_adds_beyond_the_budget_are_reported():
    program = qrbm.compile(NETWORK.layers[0], FREE_JOBS)
    budget = 1.01 * qrbm.plan(program, len(X), 10, mitigation="none").cost
    with pytest.warns(runtime.RunWarning, match="took more shots"):
        qrbm.run(program, X, Queue(Service(), extra_shots=90), 10, budget=budget)


@pytest.mark.parametrize(
    ("name", "mistake", "message"),
    [
        ("submit", lambda *_: None, "must return the id"),
        ("poll", lambda *_: "done", "must return a runtime.Poll"),
        ("poll", lambda *_: runtime.Poll("DONE"), "one of queued"),
        ("fetch", lambda _, id, jobs: [[]] * len(jobs), "Job job-1 finished"),
        ("price", 0.01, "is a runtime.Price"),
    ],
)
def test_mistakes_in_a_provider_are_named(monkeypatch, name, mistake, message):
    monkeypatch.setattr(Queue, name, mistake)
    with pytest.raises(qrbm.QRBMError, match=message):
        run(Service(), None)


def test_a_misspelt_option_is_refused_even_where_no_job_runs():
    with pytest.raises(TypeError, match="budgett"):
        qrbm.run(qrbm.compile(NETWORK), X, "exact", budgett=3)
