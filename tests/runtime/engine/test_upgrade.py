"""Folders that an earlier release, or another compiler, has left."""

import json
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import Network, RotationLayer
from qrbm_compile.program import compile
from qrbm_compile.runtime import Result, engine, plan
from tests.runtime.engine.conftest import ENGINE, LIMITS, SHOTS, X, prepare
from tests.runtime.engine.server import Code

FIXTURES = Path(__file__).parents[2] / "fixtures"
RUN, SAMPLE = ("run", "model.npz", "data.csv", *ENGINE), ("sample", "machine.npz", *ENGINE)
DEEP = Network(
    [
        RotationLayer([[0.9, -1.2, 0.3], [0.4, -0.7, 1.4]], [0.3, -0.2, -0.9]),
        RotationLayer([[1.1, -0.6], [-0.8, 0.5], [0.7, 1.2]], [-0.4, 0.2]),
        RotationLayer([[1.3, -0.9], [-1.0, 0.8]], [0.4, -0.6]),
    ]
)


@pytest.fixture
def released(server):
    """A directory in which release 0.1.0 has finished two runs, and been stopped in two others."""
    shutil.copytree(FIXTURES / "release_0_1", ".", dirs_exist_ok=True)
    runs = Path("runs").rename("qrbm-runs")

    def contents():
        return {path: path.read_bytes() for path in runs.rglob("*.*")}

    before = contents()
    yield runs
    assert contents() == before and not server.calls


@pytest.mark.parametrize(
    ("command", "name", "key"),
    [
        ((*RUN, "--shots", 20), "chip-af40c3419a2e", "probabilities"),
        ((*SAMPLE, "--shots", 100), "chip-d5a706828611", "visible"),
    ],
)
def test_a_finished_run_of_0_1_0_gives_its_result(qrbm, released, command, name, key):
    for folder in (), ("--folder", released / name):
        assert qrbm(*command, *folder)[0] == 0
        _, out, err = qrbm(*command, "--json", *folder)
        assert "This run is finished" in err
        assert np.array_equal(json.loads(out)[key], np.load(released / name / "result.npz")[key])
    assert engine.status(released / name).finished


@pytest.mark.parametrize("command", [(*RUN, "--shots", 30), (*SAMPLE, "--shots", 4100)])
def test_an_unfinished_run_of_0_1_0_spends_nothing_and_says_what_to_do(qrbm, released, command):
    status, _, err = qrbm(*command, "--yes")
    assert status == 1
    assert all(text in err for text in ("1 of 2 jobs", "qrbm-compile==0.1.0", "new --folder"))


def test_the_default_folders_of_0_1_0_are_found_with_any_of_its_options(server):
    name = "qrbm-runs/chip-5033e178dba9"  # As 0.1.0 named it.
    options = {"gate": "CZ", "max_qubits": 5, "seed": 3, "mitigation": "twins", "folder": None}
    options |= {"qubits": ["4,4 4,5 4,6 5,4 5,5 5,6"], "exclude": ["4,4-4,5"]}
    shutil.copytree(FIXTURES / "run_format_1", name)
    with pytest.raises(QRBMError, match=f"{name} belongs to a run with"):
        prepare(**options)
    assert prepare(joint=False, **options).jobs_left  # No run of 0.1.0 was that.


def test_an_unfinished_folder_of_format_2_is_finished(server):
    """Its first layer has frames, twins and split visibles, and all but its last job are done."""
    shutil.copytree(FIXTURES / "run_format_2", "run")
    done = engine.status("run").states.count("done")
    run = prepare(DEEP, X[:2], mitigation="twins", joint=False, max_qubits=2, limits=None)
    result = run.submit()
    for layer, exact in zip(result.layers, Result.exact(DEEP, X[:2]).layers, strict=True):
        assert np.abs(layer.probabilities - exact.probabilities).max() < 0.1
    assert done and list(server.executions.values()) == [1] * (run.cost.jobs - done)


def test_a_run_is_finished_by_a_compiler_that_gives_other_circuits(server, monkeypatch):
    options = {"model": DEEP, "mitigation": "twins", "max_in_flight": 1}
    first = prepare(**options)
    begun = sum(load.job_sizes.total() for load in _workloads(first) if load.layer == 0)
    server.refuse("before", "GetQuantumResult", Code.PERMISSION_DENIED, nth=begun + 2)
    with pytest.raises(QRBMError):
        first.submit()
    old_programs = set(server.programs)

    def other(network, target, **options):
        options |= {"joint": False, "max_qubits": 3, "exclude": ["4,4", "4,5"]}
        return compile(network, target, **options)

    monkeypatch.setattr(import_module("qrbm_compile.runtime.engine.prepare"), "compile", other)
    resumed = prepare(**options)
    assert resumed.program.layers[1].factors > first.program.layers[1].factors
    result = resumed.submit()
    assert np.abs(result.probabilities - DEEP.probabilities(X)).max() < 0.06
    assert len(server.programs.keys() - old_programs) == len(resumed.program.layers[2].groups)
    assert list(server.executions.values()) == [1] * resumed.cost.jobs
    assert sum(rows * shots for rows, shots, _ in server.sent) == resumed.cost.shots
    assert engine.status("run").finished


def _workloads(run):
    return plan(run.program, len(X), SHOTS, mitigation="twins", limits=LIMITS).workloads
