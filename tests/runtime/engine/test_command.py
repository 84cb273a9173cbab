import io
import json
import os
import signal
import sys
from pathlib import Path
from threading import Event

import numpy as np
import pytest

from qrbm_compile.ir import BoltzmannMachine, Network
from qrbm_compile.model.file import save
from tests.runtime.engine.client import start
from tests.runtime.engine.conftest import ENGINE as ON_ENGINE
from tests.runtime.engine.conftest import JOBS, NETWORK, SHOTS, X

ENGINE = *ON_ENGINE, "--max-job-shots", "4000"
RUN = "run", "model.npz", "data.csv", "--shots", str(SHOTS), "--mitigation=readout", "--json"


@pytest.fixture(autouse=True)
def files(server):
    save(NETWORK, "model.npz")
    np.savetxt("data.csv", X, delimiter=",", header="a,b", comments="")


def test_a_process_killed_at_any_point_resumes_to_the_same_result(qrbm, server):
    save(Network(NETWORK.layers, joint=False), "model.npz", overwrite=True)  # In Pauli frames.
    command = *RUN[:-2], "--json", "--mitigation=twins", "--twirl", *ENGINE, "--yes"
    expected = json.loads(qrbm(*command, "--folder", "undisturbed").out)
    jobs, first_layer = len(server.jobs), len(list(Path().glob("undisturbed/jobs/0-0-*.json")))
    server.reset()
    for when, method, nth, how in [
        ("after", "CreateQuantumProgram", 1, signal.SIGKILL),
        ("before", "CreateQuantumJob", 1, signal.SIGKILL),  # Arrives after its sender died.
        ("after", "CreateQuantumJob", 2, signal.SIGKILL),  # Executed, and never confirmed.
        ("after", "GetQuantumResult", first_layer + 1, signal.SIGKILL),  # Fetched, never stored.
        ("after", "GetQuantumResult", 2, signal.SIGINT),
    ]:
        reached, killed = Event(), Event()
        server.on(when, method, lambda _, r=reached, k=killed: (r.set(), k.wait(60)), nth=nth)
        client = start(server.port, command)
        assert reached.wait(60)
        os.kill(client.pid, how)
        client.join(60)
        killed.set()
        assert client.exitcode == (130 if how == signal.SIGINT else -how)
    assert "The same command resumes" in Path("notes.txt").read_text()

    resumed = qrbm(*command)
    assert f"not paid for again: {first_layer + 1} of {jobs}" in resumed.err
    assert json.loads(resumed.out)["probabilities"] == expected["probabilities"]
    assert list(server.executions.values()) == [1] * jobs


@pytest.mark.parametrize("answer", ["", "\n", "no\n"])
def test_nothing_is_spent_without_a_yes(qrbm, server, monkeypatch, answer):
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    status, out, err = qrbm(*RUN, *ENGINE)
    assert (status, out) == (1, "") and "shots: 20,000" in err and "--yes" in err
    assert "calibrated 2 days ago" in err
    assert not server.programs and not Path("qrbm-runs").exists()


def test_a_yes_submits_and_a_finished_run_asks_nothing(qrbm, server, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("Y\n"))
    assert json.loads(qrbm(*RUN, *ENGINE).out)["snapshot"] == "1"
    status, _, err = qrbm(*RUN, *ENGINE)
    assert status == 0 and "This run is finished" in err and len(server.jobs) == JOBS


def test_status_and_cancel(qrbm, server):
    server.holding = True
    assert qrbm(*RUN, *ENGINE, "--yes", "--folder", "[red]", "--timeout", 0.3).status == 1
    assert "[red]: chip, snapshot 1; jobs: 0 done, 3 queued" in qrbm("status", "[red]").out
    cancelled = json.loads(qrbm("cancel", "[red]", "--json").out)
    assert [job["state"] for job in cancelled["reached"]] == ["cancelling"] * 3


def test_sampling_takes_the_same_path(qrbm, server):
    save(BoltzmannMachine([[1.5]], [0.2], [-0.4]), "rbm.npz")
    fields = json.loads(qrbm("sample", "rbm.npz", *ENGINE, "--yes", "--json").out)
    assert (fields["backend"], len(server.jobs)) == ("engine", 1)


def test_a_dry_run_needs_no_service(qrbm, server):
    cost = json.loads(qrbm(*RUN, *ENGINE[:2], *ENGINE[-2:], "--dry-run", "--target", "weber").out)
    assert (cost["target"], cost["jobs"], cost["shots"]) == ("weber", JOBS, 10 * SHOTS)
    assert "Dry run on willow_pink" in qrbm(*RUN[:-1], *ENGINE, "--dry-run", "--yes").out
    assert not server.calls and not Path("qrbm-runs").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (ENGINE[2:], "--project needs --backend engine"),
        (ENGINE[:4], "needs --project and --processor"),
        ((*ENGINE, "--target", "weber"), "Leave out --target"),
    ],
)
def test_options_that_do_not_go_together_are_refused(qrbm, options, cause):
    status, _, err = qrbm(*RUN, *options)
    assert status == 1 and cause in err
