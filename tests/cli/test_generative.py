"""The commands, on an unsupervised QRBM."""

import json
from pathlib import Path

import cirq
import numpy as np
import pytest

from qrbm_compile import QRBM, load, load_result, save
from tests.oracles import exact_distribution, measured_distribution

ROWS = np.array([[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [1, 1, 1, 1, 0], [0, 0, 0, 0, 0]] * 10)


@pytest.fixture(scope="module")
def fitted():
    return QRBM(2, max_iter=200).fit(ROWS)


@pytest.fixture(autouse=True)
def files(qrbm, fitted):
    save(fitted, "qrbm.npz")
    np.save("rows.npy", ROWS)


def test_training_scales_other_data_and_reports_the_fit(qrbm):
    np.save("wide.npy", 3 + 10 * ROWS)
    outcome = qrbm("train", "wide.npy", "--unsupervised", "--hidden", 2, "-o", "new.npz", "--json")
    fields = json.loads(outcome.out)
    assert (fields["kind"], fields["sizes"]) == ("qrbm", [5, 2, 5])
    assert fields["log_likelihood"] == pytest.approx(np.log(1 / 4), abs=0.05)
    assert load("new.npz").probabilities(3 + 10 * ROWS) == pytest.approx(ROWS, abs=0.1)


@pytest.mark.parametrize("backend", ["exact", "simulator", "qvm"])
def test_samples_are_like_the_data_and_are_drawn_beside_it(qrbm, backend):
    options = "--backend", backend, "--plot", "s.png", "--data", "rows.npy", "-o", "s.npz"
    fields = json.loads(qrbm("sample", "qrbm.npz", *options, "--json").out)
    assert (np.array(fields["visible"])[:, None] == ROWS[:4]).all(axis=2).sum() > 850
    assert fields["covariance_error"] < 0.25
    stored = load_result("s.npz")
    assert stored.covariance_error == fields["covariance_error"]
    assert (stored.cost > 0) == (backend != "exact")
    assert Path("s.png").read_bytes().startswith(b"\x89PNG")


def test_run_encodes_and_reconstructs(qrbm, fitted):
    options = "--rows", 5, "--plot", "r.png", "-o", "r.npz"
    fields = json.loads(qrbm("run", "qrbm.npz", "rows.npy", *options, "--json").out)
    rows = ROWS[np.array(fields["row_numbers"]) - 1]
    assert fields["codes"] == pytest.approx(fitted.transform(rows), abs=0.05)
    assert fields["probabilities"] == pytest.approx(rows, abs=0.1)
    assert "predictions" not in fields
    assert load_result("r.npz").extra["codes"].tolist() == fields["codes"]
    assert "of the variance" in qrbm("run", "qrbm.npz", "rows.npy", "--backend", "exact").out


def test_compile_and_inspect_take_the_circuit_that_samples(qrbm, fitted):
    assert qrbm("compile", "qrbm.npz", "-o", "out").status == 0
    (path,) = (path for path in Path("out").rglob("*.json") if path.name != "manifest.json")
    expected = exact_distribution(fitted.decoder_, fitted.prior_)
    assert measured_distribution(cirq.read_json(path)) == pytest.approx(expected, abs=1e-7)
    for options, layers in ((), 1), (("--no-joint",), 2):
        assert (
            len(json.loads(qrbm("inspect", "qrbm.npz", "--json", *options).out)["layers"]) == layers
        )


def test_a_paid_backend_asks_first_and_keeps_a_folder(qrbm):
    Path("lab.py").write_text("import cirq\nbackend = cirq.Simulator()\n")
    command = "sample", "qrbm.npz", "--backend", "lab.py:backend", "--json", "--yes"
    first, second = qrbm(*command), qrbm(*command)
    assert "price" in first.err and "This run is finished" in second.err
    assert json.loads(first.out)["visible"] == json.loads(second.out)["visible"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train rows.npy -o x.npz --unsupervised --hidden 13", "at most 12"),
        ("train rows.npy -o x.npz --unsupervised --boltzmann", "Give one"),
        ("train rows.npy -o x.npz --unsupervised --fan-in 2", "no classifier options"),
        ("sample qrbm.npz --clamp 0=1", "for Boltzmann machines"),
        ("sample qrbm.npz --max-qubits 4", "one circuit of 7"),
        ("sample qrbm.npz --data rows.npy", "needs --plot"),
        ("run qrbm.npz rows.npy --shots auto", "for classifiers"),
    ],
)
def test_mistakes_are_named(qrbm, command, message):
    outcome = qrbm(*command.split())
    assert outcome.status == 1 and message in outcome.err
