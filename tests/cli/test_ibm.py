"""The commands on IBM's chips, over a stand-in for its servers."""

import json
from pathlib import Path

import numpy as np
import pytest

import qrbm_compile
from tests.ibm_service import IBMCloud
from tests.oracles import random_machine, random_rotation

NETWORK = qrbm_compile.Network([random_rotation(3, 2, spread=2), random_rotation(2, 2, spread=2)])
X = np.random.default_rng(0).random((4, 3))
RUN = "run", "model.npz", "rows.npz", "--shots", 2000, "--mitigation", "twins", "--json"
ON_IBM = "--backend", "ibm_guadalupe", "--yes"


@pytest.fixture
def ibm(qrbm, monkeypatch):
    qrbm_compile.save(NETWORK, "model.npz")
    np.savez("rows.npz", features=X)
    return IBMCloud(monkeypatch)


def assert_right(outcome):
    assert outcome.status == 0, outcome.err
    found = json.loads(outcome.out)["probabilities"]
    assert np.array(found) == pytest.approx(NETWORK.probabilities(X), abs=0.06)


def states(outcome):
    return [job["state"] for job in json.loads(outcome.out)["reached"]]


@pytest.mark.parametrize("limit", [(), ("--max-job-shots", 5000)])
def test_a_dry_run_gives_the_jobs_that_are_sent_and_ibms_price(qrbm, ibm, limit):
    offline = json.loads(qrbm(*RUN, *limit, "--target", "fake_guadalupe", "--dry-run").out)
    plan = json.loads(qrbm(*RUN, *limit, *ON_IBM, "--dry-run").out)
    assert not ibm.jobs and offline == plan | {"target": "fake_guadalupe"}
    assert_right(qrbm(*RUN, *limit, *ON_IBM))
    jobs, backend = ibm.jobs.values(), ibm.backend()
    assert (len(jobs), sum(job.executions for job in jobs)) == (plan["jobs"], plan["shots"])

    def seconds(item):
        reset, circuit = backend.target["reset"][0,].duration, item.circuit
        return backend.default_rep_delay + reset + circuit.estimate_duration(backend.target)

    billed = sum(
        2 + j.program.shots * sum(i.size() * seconds(i) for i in j.program.items) for j in jobs
    )
    assert plan["seconds"] == pytest.approx(billed, rel=0.01)


def test_nothing_is_sent_without_a_yes(qrbm, ibm, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    status, _, err = qrbm(*RUN, *ON_IBM[:2])
    assert status == 1 and "price" in err and "calibrated" in err and not ibm.jobs


def test_a_waiting_run_is_shown_cancelled_and_resumed(qrbm, ibm):
    ibm.holds = True
    assert qrbm(*RUN, *ON_IBM, "--timeout", 0.01).status == 1
    (folder,) = Path("qrbm-runs").iterdir()
    assert states(qrbm("status", folder, "--json")) == ["queued"]
    assert states(qrbm("cancel", folder, "--json")) == ["cancelled"]
    ibm.holds = False
    assert_right(qrbm(*RUN, *ON_IBM))
    assert [job.status for job in ibm.jobs.values()] == ["Cancelled", "Completed", "Completed"]


def test_a_job_that_waited_through_a_new_calibration_still_counts(qrbm, ibm):
    ibm.holds = True
    qrbm(*RUN, *ON_IBM, "--timeout", 0.01)
    circuit = ibm.jobs["job-0"].program.items[0].circuit
    ibm.holds, ibm.dead = False, {circuit.find_bit(circuit.data[-1].qubits[0]).index}
    assert_right(qrbm(*RUN, *ON_IBM))
    assert len(ibm.jobs) == 2


def test_a_machine_is_sampled(qrbm, ibm):
    qrbm_compile.save(random_machine(2, 1), "rbm.npz")
    assert qrbm("sample", "rbm.npz", *ON_IBM, "--shots", 300).status == 0
    assert [job.executions for job in ibm.jobs.values()] == [300]


def test_a_sampler_from_the_users_file_is_found_again_by_status(qrbm, ibm):
    Path("lab.py").write_text(
        "from qiskit_ibm_runtime import QiskitRuntimeService, SamplerV2\n"
        "sampler = SamplerV2(QiskitRuntimeService().backend('ibm_guadalupe'))\n"
    )
    ibm.holds, own = True, ("--backend", "lab.py:sampler", "--yes", "--folder", "run")
    qrbm(*RUN, *own, "--timeout", 0.01)
    ibm.holds = False
    assert states(qrbm("status", "run", "--json")) == ["ready to fetch"]
    assert_right(qrbm(*RUN, *own))
    assert len(ibm.jobs) == 2
