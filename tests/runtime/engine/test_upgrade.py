"""Folders that an earlier release, or another compiler, has left."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir import Network, RotationLayer
from qrbm_compile.program import compile
from qrbm_compile.runtime import Result, engine
from tests.runtime.engine.conftest import ENGINE, SHOTS, X, prepare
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
    _, out, err = qrbm(*command, "--json", "--folder", released / name)
    assert "This run is finished" in err
    assert np.array_equal(json.loads(out)[key], np.load(released / name / "result.npz")[key])
    assert qrbm(*command, "--folder", released / name)[0] == 0
    assert engine.status(released / name).finished


def test_an_unfinished_run_of_0_1_0_spends_nothing_and_says_what_to_do(qrbm, released):
    unfinished = [path for path in released.iterdir() if not (path / "result.npz").exists()]
    for path in unfinished:
        request = json.loads((path / "run.json").read_text())["request"]
        command = RUN if request["data"] else SAMPLE
        status, _, err = qrbm(*command, "--shots", request["shots"], "--folder", path, "--yes")
        assert status == 1 and "with qrbm-compile 0.1.0" in err
    assert len(unfinished) == 2


def test_an_unfinished_folder_of_format_2_is_finished(server):
    """Its first layer has frames, twins and split visibles, and all but its last job are done."""
    shutil.copytree(FIXTURES / "run_format_2", "run")
    assert engine.status("run").states == ("done", "done", "not submitted")
    run = prepare(DEEP, X[:2], mitigation="twins", joint=False, max_qubits=2, limits=None)
    result = run.submit()
    for layer, exact in zip(result.layers, Result.exact(DEEP, X[:2]).layers, strict=True):
        assert np.abs(layer.probabilities - exact.probabilities).max() < 0.1
        assert (layer.shots == SHOTS).all()
    first_layer = [job for job in engine.status("run").jobs if job.layer == 0]
    assert [job.name for job in first_layer] == ["000000", "000001", "000002"]
    assert server.sent[0][:2] == (144, 51)
    assert list(server.executions.values()) == [1] * (len(engine.status("run").jobs) - 2)


def test_a_run_is_finished_by_a_compiler_that_gives_other_circuits(server, monkeypatch):
    options = {"model": DEEP, "mitigation": "twins", "max_in_flight": 1}
    server.refuse("before", "GetQuantumResult", Code.PERMISSION_DENIED, nth=5)
    with pytest.raises(QRBMError):
        prepare(**options).submit()

    def other(network, target, **options):
        return compile(network, target, **options | {"joint": False, "exclude": ["4,4", "4,5"]})

    monkeypatch.setattr(engine, "compile", other)
    result = prepare(**options).submit()
    assert np.abs(result.probabilities - DEEP.probabilities(X)).max() < 0.06
    assert all((layer.shots == SHOTS).all() for layer in result.layers)
    assert set(server.executions.values()) == {1}


def test_the_halves_of_a_job_that_0_2_0_split_are_sent_in_its_place(server):
    record = shutil.copytree(FIXTURES / "run_format_2", Path("run")) / "jobs" / "000002.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"split": True}))
    prepare(DEEP, X[:2], mitigation="twins", joint=False, max_qubits=2, limits=None).submit()
    assert [sent[:2] for sent in server.sent[:2]] == [(72, 51), (72, 51)]


def test_the_command_of_0_2_0_finds_its_folder_though_shots_are_now_automatic(server):
    folder = prepare(shots=1000, folder=None).folder
    folder.parent.mkdir()
    shutil.copytree(
        FIXTURES / "run_format_2", folder, ignore=shutil.ignore_patterns("jobs", "steps")
    )
    stored = json.loads((folder / "run.json").read_text())
    stored["request"] = prepare(shots=1000, folder="other").request
    (folder / "run.json").write_text(json.dumps(stored))
    assert prepare(shots="auto", folder=None).folder == folder
    assert folder.name == "chip-a4b382c9b671"  # As 0.2.0 named it.
