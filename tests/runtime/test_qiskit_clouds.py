"""Backends with a queue, other than IBM's."""

from itertools import count

import numpy as np
import pytest
from qiskit.primitives import BackendSamplerV2
from qiskit.providers import JobStatus
from qiskit.providers.fake_provider import GenericBackendV2

import qrbm_compile as qrbm
from qrbm_compile.errors import QRBMError
from qrbm_compile.runtime.providers.qiskit import cloud as cloud_module
from qrbm_compile.runtime.providers.qiskit import resolve
from tests.ibm_service import Killed
from tests.oracles import random_machine, random_rotation
from tests.qiskit_backends import Chip, Cloud, CloudJob, Recorder, isa

LAYER, X = random_rotation(2, 4, spread=2), np.random.default_rng(0).random((3, 2))
PROGRAM = qrbm.compile(LAYER, isa())


def run(backend, shots=100, **options):
    return qrbm.run(PROGRAM, X, backend, shots, mitigation="none", **options)


def fails_with(error):
    def on_call(request):
        raise error

    return on_call


@pytest.mark.parametrize("memory", ["binary", None])
@pytest.mark.parametrize("wrap", [lambda backend: backend, lambda b: BackendSamplerV2(backend=b)])
def test_answers_are_right_whatever_the_memory(memory, wrap):
    result = run(wrap(Cloud(isa(), memory=memory)), shots=3000)
    assert result.probabilities == pytest.approx(LAYER.probabilities(X), abs=0.035)


def test_shots_that_come_as_counts_are_in_random_order():
    samples = qrbm.sample(qrbm.compile(random_machine(2, 1), isa()), Cloud(isa()), shots=2000)
    first, second = np.split(samples.visible, 2)
    assert first.mean(axis=0) == pytest.approx(second.mean(axis=0), abs=0.08)
    assert 0.1 < samples.visible.mean() < 0.9


@pytest.mark.parametrize(("returned", "is_enough"), [(99, True), (128, True), (60, False)])
def test_counts_may_be_rounded_but_not_short(returned, is_enough, monkeypatch):
    result = CloudJob.result
    monkeypatch.setattr(
        CloudJob, "result", lambda job: vars(job).update(shots=returned) or result(job)
    )
    if is_enough:
        assert run(Cloud(isa())).probabilities == pytest.approx(LAYER.probabilities(X), abs=0.2)
    else:
        with pytest.raises(QRBMError, match="60 shots of 100"):
            run(Cloud(isa()))


def test_jobs_keep_within_the_backends_limits():
    backend = Cloud(isa())
    backend.MAX_SHOTS, backend.max_circuits = 40, 2
    run(backend)
    assert all(job.shots <= 40 and len(job.circuits) <= 2 for job in backend.jobs.values())
    assert sum(job.shots * len(job.circuits) for job in backend.jobs.values()) == 300


@pytest.mark.parametrize(("name", "is_device"), [("ionq_qpu", True), ("ionq_simulator", False)])
def test_a_vendors_chip_is_a_device_though_it_gives_no_errors(name, is_device):
    kind = type("IonQBackend", (Cloud,), {"__module__": "qiskit_ionq.ionq_backend"})
    backend = kind(GenericBackendV2(6, noise_info=False).target)
    backend.name, backend._max_shots = name, 10_000 if is_device else 1
    provider = resolve(backend)
    assert provider.is_device == is_device
    assert provider.chip.limits.row_shots == (10_000 if is_device else None)


def test_twins_share_a_job_with_their_layer():
    backend = Cloud(isa())
    result = qrbm.run(PROGRAM, X, backend, 1000, mitigation="twins")
    assert result.provenance["job_ids"] == ["id-0"]
    assert result.probabilities == pytest.approx(LAYER.probabilities(X), abs=0.08)


def test_a_run_killed_at_any_request_repeats_no_job(tmp_path):
    def backend(jobs):
        made = Cloud(isa(), jobs)
        made.max_circuits = 2
        return made

    whole = run(backend(expected := {}))
    for moment in count():
        first, calls, folder = backend(jobs := {}), count(), tmp_path / str(moment)
        first.on_call = lambda _, c=calls, m=moment: next(c) == m and fails_with(Killed)(_)
        try:
            run(first, folder=folder)
        except Killed:
            assert np.array_equal(run(backend(jobs), folder=folder).raw, whole.raw)
            assert len(jobs) == len(expected) == 2
        else:
            break
    assert moment >= 6


def test_a_job_is_unknown_only_if_the_service_says_so_or_cannot_be_asked(monkeypatch):
    backend = Cloud(isa())
    run(backend)
    provider = resolve(backend)
    assert (provider.poll("id-0").state, provider.poll("id-9").state) == ("done", "unknown")
    assert resolve(Recorder(Chip(isa()))).poll("id-0").state == "unknown"

    backend.on_call = fails_with(ConnectionError("no route"))
    assert provider.poll("id-0").state == "queued"
    monkeypatch.setattr(cloud_module, "PATIENCE_SECONDS", -1)
    with pytest.raises(QRBMError, match=r"cloud did not say .* no route"):
        provider.poll("id-0")


def test_a_vendors_error_is_named_with_its_cause():
    backend = Cloud(isa())
    backend.on_call = fails_with(cause := ValueError("no credit"))
    with pytest.raises(QRBMError, match="cloud did not take a job: ValueError: no credit") as info:
        run(backend)
    assert info.value.__cause__ is cause


def test_only_a_waiting_job_is_cancelled():
    backend = Cloud(isa())
    backend.max_circuits = 2
    run(backend)
    backend.jobs["id-1"].state = JobStatus.QUEUED
    provider = resolve(backend)
    for id in "id-0", "id-1", "id-9":
        provider.cancel(id)
    assert [provider.poll(id).state for id in backend.jobs] == ["done", "cancelled"]


def test_the_amounts_in_a_target_file_price_a_run(tmp_path):
    qrbm.load_target(isa()).save(path := tmp_path / "chip.toml")
    free = 'unit = "shots"\nper_job = 0.0\nper_shot = 1.0'
    path.write_text(path.read_text().replace(free, 'unit = "USD"\nper_job = 0.3\nper_shot = 0.01'))
    result = qrbm.run(qrbm.compile(LAYER, path), X, Cloud(isa()), 100, mitigation="none")
    assert result.cost == pytest.approx(0.3 + 300 * 0.01)
