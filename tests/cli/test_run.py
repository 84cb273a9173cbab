import json
from pathlib import Path

import numpy as np
import pytest

from qrbm_compile import simulate_gearbox
from qrbm_compile.ir import BoltzmannMachine, Network, RotationLayer
from qrbm_compile.model.file import load, save
from qrbm_compile.model.model import Model
from tests.runtime import queue

CLASSES = ("[red]low", "=高 $x$")


@pytest.fixture(autouse=True)
def files(qrbm):
    """A model whose class is that of its first input, and data for it, sorted by class."""
    layer = RotationLayer([[-np.pi, np.pi], [0, 0]], [np.pi / 2, -np.pi / 2])
    save(Model(Network([layer]), classes=CLASSES), "model.npz")
    features = np.repeat([[0.1, 0.5], [0.9, 0.2]], 5, axis=0)
    np.savez("data.npz", features=features, labels=np.repeat(CLASSES, 5))
    np.savez("unlabelled.npz", features=features)


@pytest.mark.parametrize("backend", ["exact", "simulator", "qvm"])
def test_json(qrbm, backend):
    outcome = qrbm("run", "model.npz", "data.npz", "--backend", backend, "--json")
    fields = json.loads(outcome.out)
    assert (outcome.status, fields["accuracy"], fields["confusion"]) == (0, 1, [[5, 0], [0, 5]])
    assert fields["predictions"] == np.repeat(CLASSES, 5).tolist()
    assert fields["mitigation"] == ("readout" if backend == "qvm" else "none")
    np.testing.assert_allclose(fields["probabilities"][0], [0.9, 0.1], atol=0.05)


def test_text_with_labels_and_without(qrbm):
    assert "Accuracy: 100.0% (exact: 100.0%)" in qrbm("run", "model.npz", "data.npz").out
    lines = qrbm("run", "model.npz", "unlabelled.npz", "--rows", 2).out.splitlines()
    assert "2 of 10 rows" in lines[0]
    for line, row, name in zip(lines[-2:], "16", CLASSES, strict=True):
        assert line.split()[0] == row and line.endswith(name)


def test_the_output_file_has_the_samples_and_is_not_overwritten(qrbm):
    command = "run", "model.npz", "data.npz", "--shots", 16, "--max-qubits", 3, "-o", "out.npz"
    assert qrbm(*command).status == 0
    with np.load("out.npz") as saved:
        assert saved["layer1_packed"].shape == (10, 1, 2, 2)
        assert saved["predictions"][0] == CLASSES[0]
    before = Path("out.npz").read_bytes()
    assert "already exists" in qrbm(*command, "--seed", 1).err
    assert Path("out.npz").read_bytes() == before
    assert qrbm(*command, "--overwrite").status == 0


def test_a_warning_is_one_plain_line(qrbm):
    save(RotationLayer(np.full((200, 2), 0.1), [0, 1]), "wide.npz")
    np.savez("row.npz", features=np.full((1, 200), 0.5))
    options = "--backend", "qvm", "--target", "weber", "--max-qubits", 12
    outcome = qrbm("run", "wide.npz", "row.npz", *options, "--json")
    assert outcome.err.startswith("Warning: ") and "signal" in outcome.err
    assert len(json.loads(outcome.out)["predictions"]) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--target", "atlantis"], "atlantis"),
        (["--backend", "qvm", "--target", "ideal"], "no noise model"),
        (["--exclude", "99,99"], "99"),
        (["--shots", 10**10], "shots"),
        (["-o", "data.npz", "--overwrite"], "input of this run"),
        (["-o", "out.csv"], ".npz"),
        (["-o", "missing/out.npz"], "does not exist"),
    ],
)
def test_mistakes_are_named(qrbm, options, cause):
    outcome = qrbm("run", "model.npz", "data.npz", *options)
    assert (outcome.status, outcome.out) == (1, "")
    assert cause in outcome.err


def test_a_boltzmann_machine_is_sent_to_sample(qrbm):
    save(BoltzmannMachine([[1], [1]], [0, 0], [0]), "rbm.npz")
    assert "qrbm sample" in qrbm("run", "rbm.npz", "data.npz").err


@pytest.mark.parametrize(
    ("classes", "written"),
    [((3, 7), ("3", "7.0")), ((False, True), ("FALSE", "1")), ((0.5, 2.0), ("0.50", "2"))],
)
def test_a_tables_labels_are_matched_to_classes_of_any_type(qrbm, classes, written):
    save(Model(load("model.npz").network, classes=classes), "typed.npz")
    Path("t.csv").write_text("a,b,label\n0.1,0.5,{0}\n0.9,0.5,{0}\n0.9,0.5,{1}\n".format(*written))
    fields = json.loads(qrbm("run", "typed.npz", "t.csv", "--backend", "exact", "--json").out)
    assert repr(fields["predictions"]) == repr([classes[0], classes[1], classes[1]])
    assert (fields["recall"], fields["balanced_accuracy"]) == ([0.5, 1], 0.75)


@pytest.mark.parametrize("command", ["run scaled.npz", "compile scaled.npz -o out --input"])
def test_data_in_other_units_is_refused_unless_allowed(qrbm, command):
    save(Model(load("model.npz").network, input_low=[0, 0], input_high=[1, 1]), "scaled.npz")
    np.savez("milli.npz", features=[[100, 500]])
    refused = qrbm(*command.split(), "milli.npz")
    assert (refused.status, refused.out) == (1, "")
    assert "--allow-clipping" in refused.err
    assert qrbm(*command.split(), "milli.npz", "--allow-clipping").status == 0


def test_the_flags_for_joint_and_frames_reach_the_compiler(qrbm):
    def cost(*flags):
        return json.loads(
            qrbm("run", "model.npz", "data.npz", "--shots", 1000, "--dry-run", "--json", *flags).out
        )

    assert [cost(*flags)["rows"] for flags in ([], ["--twirl"], ["--no-joint", "--no-twirl"])] == [
        10,
        40,
        10,
    ]
    for backend in "exact", "simulator":
        outcome = qrbm("run", "model.npz", "data.npz", "--backend", backend, "--no-joint", "--json")
        assert json.loads(outcome.out)["joint"] is False


@pytest.mark.parametrize("data", ["data.npz", "unlabelled.npz"])
def test_a_comparison_holds_each_run_as_it_goes_alone(qrbm, data):
    common = "run", "model.npz", data, "--backend", "qvm"
    several = "--target", "willow", "--target", "weber", "--shots", 30, "--shots", 3000
    runs = json.loads(qrbm(*common, *several, "--json", "--plot", "both.svg").out)["runs"]
    assert [(run["target"], run["shots"]) for run in runs] == [
        (target, shots) for target in ("willow_pink", "weber") for shots in (30, 3000)
    ]
    alone = json.loads(qrbm(*common, "--target", "weber", "--shots", 30, "--json").out)
    assert (runs[2]["mean_error"], runs[2]["total_shots"]) == (alone["mean_error"], 300)
    assert runs[3]["processor_seconds"] > runs[2]["processor_seconds"] > 0
    assert "weber" in Path("both.svg").read_text()
    assert f"{runs[2]['mean_error']:.4f} ±" in qrbm(*common, *several).out


@pytest.mark.parametrize("more", [("--backend", "exact"), ("--backend", "engine"), ("-o", "r.npz")])
def test_only_simulated_runs_are_compared(qrbm, more):
    outcome = qrbm("run", "model.npz", "data.npz", "--shots", 1, "--shots", 2, *more)
    assert outcome.status == 1 and "give each once" in outcome.err


def test_dead_rows_keep_their_places_cost_nothing_and_get_no_class(qrbm):
    signals, labels = simulate_gearbox(10)
    np.savez("train.npz", signals=signals, labels=labels)
    signals[[1, 4]], signals[7] = 0, 1000 * signals[7]
    np.savez("dead.npz", signals=signals[:10], labels=labels[:10])
    assert qrbm("train", "train.npz", "--bands", 4, "--holdout", 0, "-o", "gear.npz").status == 0
    command = "run", "gear.npz", "dead.npz", "--shots", 100
    fields = json.loads(qrbm(*command, "--json", "-o", "out.npz", "--plot", "run.png").out)
    assert [row for row, name in enumerate(fields["predictions"], 1) if name is None] == [2, 5, 8]
    assert (fields["unusable_rows"], fields["labelled_rows"]) == ([2, 5, 8], 7)
    assert fields["probabilities"][1] == [None] * 4
    assert (
        json.loads(qrbm(*command, "--json", "--allow-clipping").out)["total_shots"]
        > fields["total_shots"]
    )
    assert np.load("out.npz")["predictions"][1] == ""
    assert "No class for 3 rows (2, 5, 8)" in qrbm(*command).out


def test_every_accuracy_has_an_interval(qrbm):
    fields = json.loads(qrbm("run", "model.npz", "data.npz", "--json").out)
    assert fields["accuracy_interval"] == pytest.approx([0.7225, 1], abs=1e-4)


@pytest.mark.parametrize(
    "command",
    [
        "run model.npz data.npz --rows 1 --rows 2",
        "run model.npz data.npz --joint --no-joint",
        "run model.npz data.npz --backend qvm --backend exact",
        "train data.npz -o m.npz --seed 1 --seed 2",
        "compile model.npz -o a --output b",
    ],
)
def test_a_repeated_option_is_refused(qrbm, command):
    outcome = qrbm(*command.split())
    assert outcome.status == 1 and "is given 2 times" in outcome.err


def test_mitigations_seeds_and_budgets_are_compared(qrbm):
    several = "--mitigation none --mitigation twins --seed 0 --seed 1 --budget 100 --budget 200"
    command = "run", "model.npz", "data.npz", "--backend", "qvm", *several.split()
    runs = json.loads(qrbm(*command, "--json").out)["runs"]
    assert len({(run["mitigation"], run["seed"], run["budget"]) for run in runs}) == 8
    assert all(run["shots"] == "auto" and run["cost"] <= run["budget"] for run in runs)
    assert "budget  seed" in qrbm(*command).out


def test_a_users_own_file_makes_the_backend_and_is_found_again_by_status(qrbm, monkeypatch):
    monkeypatch.setattr(queue, "SHARED", service := queue.Service(), raising=False)
    Path("lab.py").write_text(
        "from tests.runtime import queue\nbackend = queue.Queue(queue.SHARED)"
    )
    command = "run", "model.npz", "data.npz", "--backend", "lab.py:backend", "--yes", "--json"
    service.holding = True
    assert "No job finished" in qrbm(*command, "--timeout", 0.1).err
    (folder,) = Path("qrbm-runs").iterdir()
    assert "queued" in qrbm("status", folder).out
    Path("copy.py").write_text(Path("lab.py").read_text())
    Path("copy.py").replace("lab.py")  # A file that came with a stranger's folder is not run.
    assert "queued" not in qrbm("status", folder).out
    assert "cancelled" in qrbm("cancel", folder, "--backend", "lab.py:backend").out
    service.holding = False
    assert json.loads(qrbm(*command).out)["accuracy"] == 1
    assert "nothing that is called 'other'" in qrbm(*command[:4], "lab.py:other").err


def test_two_backends_of_one_class_have_a_folder_each_and_a_device_needs_its_chip(qrbm):
    Path("lab.py").write_text(
        "import cirq\nfrom tests.runtime.queue import Queue\n"
        "one, two, chip = cirq.Simulator(), cirq.Simulator(), Queue(None)\nchip.is_device = True"
    )
    command = "run", "model.npz", "data.npz", "--yes", "--shots", 10, "--backend"
    for name in "one", "two":
        assert "willow_pink's circuits and price" in qrbm(*command, f"lab.py:{name}").err
    assert len(list(Path("qrbm-runs").iterdir())) == 2
    assert "Name it with --target" in qrbm(*command, "lab.py:chip").err
