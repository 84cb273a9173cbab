import json
from pathlib import Path

import cirq_google
import numpy as np
import pytest

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import BoltzmannMachine, Network, RotationLayer
from qrbm_compile.program import compile
from tests.runtime.engine.conftest import JOBS, NETWORK, SHOTS, X, assert_complete, prepare
from tests.runtime.engine.server import Code

MASKED = RotationLayer(NETWORK.layers[0].weights, NETWORK.layers[0].bias, np.eye(2, dtype=bool))


def test_preparing_spends_and_writes_nothing(server):
    run = prepare()
    assert (run.cost.programs, run.cost.jobs, run.cost.shots) == (2, JOBS, 10 * SHOTS)
    assert "snapshot 1" in str(run) and "jobs: 6" in str(run)
    assert not server.programs and not any(Path().iterdir())


def test_a_run_is_right_and_costs_what_was_said(server):
    run = prepare(project=cirq_google.Engine(), max_in_flight=2)
    result = run.submit()
    assert_complete(result, server)
    first_layer = NETWORK.layers[0].probabilities(X)  # Its units differ, so their order shows.
    assert np.abs(result.layers[0].probabilities - first_layer).max() < 0.05
    assert (len(server.programs), server.most_unfetched) == (2, 2)
    assert result.mitigation == "readout"
    stored = json.loads(str(np.load(run.folder / "result.npz")["provenance"]))
    assert stored == result.provenance
    assert [stored[key] for key in ("backend", "target", "snapshot")] == ["engine", "chip", "1"]


def test_a_finished_run_is_read_from_its_folder_alone(server):
    first = prepare(folder=None).submit()
    requests = server.calls["any"]
    again = prepare(folder=None)
    assert (again.jobs_left, again.folder.parent.name) == (0, "qrbm-runs")
    assert np.array_equal(again.submit().samples(), first.samples())
    assert server.calls["any"] == requests
    assert prepare(folder=None, seed=1).jobs_left == JOBS


def test_a_resumed_run_keeps_its_snapshot_and_a_new_one_takes_todays(server):
    def qubits(run):
        return run.program.layers[1].groups[0].output_qubits

    first = prepare()
    server.refuse("before", "CreateQuantumJob", Code.RESOURCE_EXHAUSTED, nth=2)
    with pytest.raises(QRBMError):
        first.submit()
    server.snapshot = "2"
    resumed, new = prepare(), prepare(folder="new")
    assert "snapshot 1, calibrated 2 days ago\nThis run began just now" in str(resumed)
    assert qubits(resumed) == qubits(first) != qubits(new)
    assert_complete(resumed.submit(), server)
    selectors = (job.scheduling_config.processor_selector for job in server.jobs.values())
    assert {selector.device_config_selector.snapshot_id for selector in selectors} == {"1"}


def test_two_that_prepare_one_folder_share_its_run(server):
    first, second = prepare(), prepare()
    server.snapshot = "2"
    later = prepare()
    server.refuse("before", "CreateQuantumJob", Code.ABORTED, nth=2)
    with pytest.raises(QRBMError, match="resumes"):
        first.submit()
    with pytest.raises(QRBMError, match="another snapshot"):
        later.submit()
    assert_complete(second.submit(), server)


def test_twins_are_priced_and_resumed(server):
    run = prepare(X=X[:1], mitigation="twins", shots=200)
    server.refuse("before", "GetQuantumResult", Code.PERMISSION_DENIED, nth=2)
    with pytest.raises(QRBMError):
        run.submit()
    assert prepare(X=X[:1], mitigation="twins", shots=200).submit().mitigation == "twins"
    assert list(server.executions.values()) == [1] * run.cost.jobs
    assert run.cost.shots == 400 + run.cost.mitigation_shots > 400


def test_a_boltzmann_machine_is_sampled_in_several_jobs(server):
    machine = BoltzmannMachine([[1.5], [-1.0]], [0.2, 0.5], [-0.4])
    samples = prepare(machine, None, shots=9000).submit()
    assert (len(samples.visible), len(server.jobs)) == (9000, 3)
    assert samples.distance < 0.04


def test_the_compiler_gets_the_options(server):
    machine = BoltzmannMachine([[1.5], [-1.0]], [0.2, 0.5], [-0.4])
    assert prepare(machine, None, tolerance="auto").program.options["tolerance"] == "auto"
    assert prepare().program.joint and not prepare(joint=False).program.joint


def test_a_folder_of_another_request_is_refused(server):
    prepare(exclude=["5,7"]).submit()
    assert prepare(exclude="q(5, 7)").jobs_left == 0
    for change, cause in [
        ({"model": Network(NETWORK.layers[:1])}, "other weights"),
        ({"X": X[::-1]}, "other data"),
        ({"shots": 10}, f"shots {SHOTS}"),
        ({"max_qubits": 3}, "max_qubits None"),
        ({"joint": False}, "joint True"),
        ({"model": Network(NETWORK.layers, joint=False)}, "joint True"),
        ({"model": Network([MASKED, NETWORK.layers[1]])}, "other weights"),
        ({"project": "other"}, "project test-project"),
    ]:
        with pytest.raises(QRBMError, match=f"belongs to a run with {cause}"):
            prepare(exclude=["5,7"], **change)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"X": None}, "needs rows of inputs"),
        ({"X": X + 1}, r"\[0, 1\]"),
        ({"processor": "../up"}, "not the id of a processor"),
        ({"timeout": float("nan")}, "timeout must be"),
        ({"max_in_flight": 0}, "max_in_flight"),
        ({"shots": 0}, "shots"),
        ({"joint": "no"}, "joint must be"),
    ],
)
def test_mistakes_are_refused_before_any_request(server, options, cause):
    with pytest.raises(QRBMError, match=cause):
        prepare(**options)
    assert not server.calls


def test_a_program_for_another_chip_is_refused(server):
    with pytest.raises(QRBMError, match="not a Program"):
        prepare(compile(NETWORK, "line"))
