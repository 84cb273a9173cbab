import json
import shutil
from pathlib import Path

import cirq
import numpy as np
import pytest

import qrbm_compile as qrbm
from qrbm_compile.output import export as module
from qrbm_compile.output.export import export
from qrbm_compile.target.job_limits import JobLimits
from tests.oracles import (
    exact_distribution,
    masked,
    measured_distribution,
    random_machine,
    random_product,
    random_rotation,
    sparse,
    states,
)
from tests.output.readers import read_manifest, ready_circuits

FIXTURES = Path(__file__).parents[1] / "fixtures"
X = np.random.default_rng(0).random((3, 5))


@pytest.fixture(scope="module")
def program():
    return qrbm.compile(random_rotation(5, 2))


def outputs(folder, number, x=None):
    """A layer's outputs, by the rule in the manifest."""
    manifest = read_manifest(folder)
    layer = manifest["layers"][number - 1]
    p = np.full((manifest["rows"] or 1, layer["factors"], layer["shape"][1]), np.nan)
    for tile, row, circuit in ready_circuits(folder, x):
        if tile["layer"] == number:
            ones = measured_distribution(circuit) @ states(len(tile["bits"]))
            p[row, tile["factor"], [int(bit[1:]) for bit in tile["bits"]]] = ones
    if "bias" not in layer:
        return p.prod(axis=1)
    product = (2 * p[:, 1::2] - 1 + 1j * (2 * p[:, ::2] - 1)).prod(axis=1)
    return (1 + (np.exp(1j * np.array(layer["bias"])) * product).imag) / 2


def exact(layer, rows):
    return np.array([exact_distribution(layer, x) @ states(layer.shape[1]) for x in rows])


@pytest.mark.parametrize("make", [random_rotation, random_product])
@pytest.mark.parametrize("format", ["cirq", "proto"])
def test_tiles_combine_as_the_manifest_says(make, format, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "JOB", JobLimits(shots=2000))  # So that files end within a tile.
    program = qrbm.compile(layer := make(5, 2), max_qubits=4)
    export(program, tmp_path / "rows", X, format=format)
    assert outputs(tmp_path / "rows", 1) == pytest.approx(exact(layer, X), abs=1e-6)
    export(program, tmp_path / "bare", format=format)
    assert outputs(tmp_path / "bare", 1, X[0]) == pytest.approx(exact(layer, X[:1]), abs=1e-6)


@pytest.mark.parametrize("make", [random_rotation, random_product])
@pytest.mark.parametrize("stage", ["textbook", "native"])
@pytest.mark.parametrize("joint", [True, False])
def test_masked_and_separate_units_are_exported(make, stage, joint, tmp_path):
    ragged = masked(make(5, 2), np.array([[0, 1, 1, 0, 1], [0] * 5], dtype=bool).T)
    for number, layer in enumerate([make(5, 2), sparse(make, 5, 3, 2), ragged]):
        program, folder = qrbm.compile(layer, max_qubits=6, joint=joint), tmp_path / str(number)
        export(program, folder, stage=stage)
        assert outputs(folder, 1, X[0]) == pytest.approx(exact(layer, X[:1]), abs=1e-6)
        assert read_manifest(folder)["joint"] is joint


@pytest.mark.parametrize("format", ["cirq", "qasm", "proto"])
def test_every_frame_is_exported_as_a_tile(format, tmp_path):
    program = qrbm.compile(layer := random_rotation(5, 2), max_qubits=6, joint=False)
    export(program, tmp_path, X[:2], format=format, frames=True)
    circuits = list(ready_circuits(tmp_path))
    assert [tile["frame"] for tile, row, _ in circuits if row == 0] == [0, 1, 2, 3] * 2
    assert len({repr(circuit) for _, _, circuit in circuits}) == 16
    for tile, row, circuit in circuits:
        expected = exact(layer, X)[row, int(tile["bits"][0][1:])]
        assert measured_distribution(circuit)[1] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_folder_reads_by_its_manifest_and_can_be_replaced(version, program, tmp_path):
    shutil.copytree(FIXTURES / f"compile_format_{version}", folder := tmp_path / "old")
    layer = qrbm.RotationLayer([[0.9], [0.3]], [0.1])
    assert outputs(folder, 1, X[0, :2]) == pytest.approx(exact(layer, X[:1, :2]), abs=1e-6)
    export(program, folder, overwrite=True)
    assert read_manifest(folder)["layers"][0]["shape"] == [5, 2]


def test_later_layers_are_marked_as_fed_by_exact_evaluation(tmp_path):
    first, second = random_rotation(5, 2), random_product(2, 2)
    files = export(qrbm.compile(qrbm.Network([first, second])), tmp_path, X, classes=['"', "$"])
    assert [entry["exact_inputs"] for entry in files] == [False] * 3 + [True] * 3
    assert outputs(tmp_path, 2) == pytest.approx(exact(second, exact(first, X)))
    assert read_manifest(tmp_path)["classes"] == ['"', "$"]
    names = [entry["file"] for entry in files]
    assert [*names, "manifest.json"] == sorted(path.name for path in tmp_path.iterdir())


def test_results_of_the_files_in_order_give_estimates(tmp_path):
    from qrbm_compile.runtime import estimate

    program = qrbm.compile(layer := random_rotation(5, 2, spread=0.5), max_qubits=4)
    export(program, tmp_path, X[:2])
    simulator = cirq.Simulator(seed=0)
    results = [simulator.run(c, repetitions=2000) for _, _, c in ready_circuits(tmp_path)]
    found = estimate(program, X[:2], results, order="jobs")
    assert found.probabilities == pytest.approx(exact(layer, X[:2]), abs=0.06)


def test_only_an_untouched_export_is_replaced(program, tmp_path):
    export(program, tmp_path, X)
    with pytest.raises(qrbm.QRBMError, match="already exists"):
        export(program, tmp_path, X)
    export(program, tmp_path, X[:1], format="qasm", overwrite=True)
    assert len(list(tmp_path.iterdir())) == 2
    (tmp_path / "results.txt").write_text("mine")
    with pytest.raises(qrbm.QRBMError, match=r"results\.txt"):
        export(program, tmp_path, overwrite=True)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"format": "theirs"}',
        json.dumps({"format": "qrbm-compile circuits", "version": 99}),
    ],
)
def test_another_manifest_is_left_alone(program, text, tmp_path):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(qrbm.QRBMError, match="newer" if "99" in text else "never replaced"):
        export(program, tmp_path, overwrite=True)
    assert (tmp_path / "manifest.json").read_text() == text


def test_an_interruption_leaves_the_earlier_export(program, tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    export(program, tmp_path / "out", X)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(KeyboardInterrupt):
        export(program, tmp_path / "out", overwrite=True, progress=interrupt)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "quil"}, "Unknown format"),
        ({"stage": "final"}, "no stage"),
        ({"format": "proto", "stage": "logical"}, "only the native stage"),
        ({"format": "qasm", "sweep": True}, "no sweeps"),
        ({"shots": 0}, "shots"),
        ({"X": X[:, :4]}, "5"),
        ({"X": np.zeros((100_001, 5))}, "100,001 files.*--format proto"),
        ({"X": np.zeros((100_001, 5)), "format": "proto", "shots": 1_400_000}, "fewer rows or"),
    ],
)
def test_a_bad_request_writes_nothing(program, options, message, tmp_path):
    with pytest.raises(qrbm.QRBMError, match=message):
        export(program, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_what_a_boltzmann_machine_cannot_have(tmp_path):
    program = qrbm.compile(random_machine(3, 2))
    with pytest.raises(qrbm.QRBMError, match="no inputs"):
        export(program, tmp_path, X)
    with pytest.raises(qrbm.QRBMError, match="several controls"):
        export(program, tmp_path, format="qasm", stage="textbook")
    export(program, tmp_path)
    assert read_manifest(tmp_path)["tiles"][0]["bits"] == ["v0", "v1", "v2", "h0", "h1"]
