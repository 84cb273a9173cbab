import json
from pathlib import Path

import numpy as np
import pytest

from qrbm_compile.ir import BoltzmannMachine, ProductLayer
from qrbm_compile.learn import tuning
from qrbm_compile.model.file import load

ODD_NAMES = ["[red]=$x$", "磨损 :smile:"]


def tones(rows, samples):
    """Noisy windows of a low tone and of a high one, and which is which."""
    rng = np.random.default_rng(0)
    high = np.arange(rows) % 2
    waves = np.sin(np.outer(0.5 + 2 * high, np.arange(samples)))
    return waves + rng.normal(0, 0.1, waves.shape), high


@pytest.fixture
def signals(tmp_path):
    windows, high = tones(16, 64)
    np.savez(tmp_path / "d.npz", signals=windows, labels=np.array(ODD_NAMES)[high])
    return windows, np.array(ODD_NAMES)[high]


def test_signals_become_a_16_band_model(qrbm, signals):
    status, out, _ = qrbm("train", "d.npz", "-o", "m.npz")
    assert status == 0
    assert "100.0% of 4 rows" in out
    assert all(name in out for name in ODD_NAMES)
    model = load("m.npz")
    assert model.sizes == (16, 2)
    assert np.array_equal(model.predict(signals[0]), signals[1])


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ("--bands 4 --hidden 3,2", [4, 3, 2, 2]),
        ("--hidden 3-2 --bands 4 --holdout 0", [4, 3, 2, 2]),
        ("--features spectrum --window 32", [32, 2]),
        ("--hidden 3 --hidden 2 --neuron Product --loss SQUARED --features Bands", [16, 3, 2, 2]),
        ("--features none", [64, 2]),
    ],
)
def test_options_decide_the_shape(qrbm, signals, options, sizes):
    printed = json.loads(qrbm("train", "d.npz", "-o", "m.npz", "--json", *options.split()).out)
    assert printed["sizes"] == sizes == list(load("m.npz").sizes)
    assert (printed["accuracy"] is None) == ("--holdout" in options)


def test_neuron_loss_and_seed_reach_the_training(qrbm, signals):
    def network(*options):
        common = "train d.npz -o m.npz --overwrite --holdout 0 --hidden 3 --neuron product"
        assert qrbm(*common.split(), *options).status == 0
        return load("m.npz").network

    first = network()
    assert isinstance(first.layers[0], ProductLayer)
    assert first == network("--seed", 0)
    assert first != network("--seed", 1)
    assert first != network("--loss", "squared")
    assert first != network("--epochs", 3)
    assert first != network("--sharpness", 5)


def test_a_table_is_used_as_it_is(qrbm):
    Path("t.csv").write_text("rms;Label\n" + "1,5;ok\n9,5;worn\n" * 4)
    printed = json.loads(qrbm("train", "t.csv", "-o", "m.npz", "--json").out)
    assert (printed["features"], printed["columns"]) == ("none", ["rms"])
    assert printed["confusion"] == [[1, 0], [0, 1]]


def test_categories_gaps_and_the_baseline_are_reported(qrbm):
    Path("t.csv").write_text("oil,load,label\nclear,,ok\n" + "clear,2,ok\ndark,2.5,worn\n" * 4)
    command = "train", "t.csv", "-o", "m.npz", "--overwrite"
    fields = json.loads(qrbm(*command, "--json").out)
    assert (fields["categories"], fields["filled"]) == ({"oil": ["clear", "dark"]}, {"load": 1})
    assert fields["baseline_accuracy"] == fields["accuracy_interval"][1] == 1
    _, out, err = qrbm(*command, "--fan-in", 1, "--ignore", "load")
    assert "oil: 'clear', 'dark'" in out
    assert "reads oil=" in out
    assert "Logistic regression on the same inputs and rows: 100.0%" in out
    assert not err


def test_columns_that_were_left_out_are_named(qrbm):
    Path("t.csv").write_text(",time,rms,label\n0,0,1.5,ok\n1,1,9.5,worn\n")
    _, out, err = qrbm("train", "t.csv", "-o", "m.npz")
    assert "left out 'column 1', 'time'" in err
    assert "Inputs: 'rms'." in out


def test_a_column_of_samples_is_cut_if_spectra_are_wanted_and_else_gets_a_note(qrbm):
    lines = [f"{x},{label}" for row, label in zip(*tones(2, 2048), strict=True) for x in row]
    Path("t.csv").write_text("\n".join(["acc,label", *lines]))
    command = ["train", "t.csv", "-o", "m.npz", "--overwrite", "--holdout", 0]
    assert "add --window" in qrbm(*command).err
    for options in (["--bands", 16], ["--features", "spectrum"]):
        _, out, err = qrbm(*command, *options)
        assert "window of 2048 samples, from the channel 'acc'." in out
        assert not err


def test_rows_of_samples_get_a_note_if_wide_and_a_question_if_narrow(qrbm):
    for name, width in [("wide.csv", 256), ("narrow.csv", 8)]:
        header = ",".join([*map(str, range(width)), "label"])
        np.savetxt(name, np.column_stack(tones(4, width)), delimiter=",", header=header)
    assert "add --bands" in qrbm("train", "wide.csv", "-o", "wide.npz").err
    command = ["train", "narrow.csv", "-o", "m.npz", "--bands", 2]
    assert "add --window 8" in qrbm(*command).err
    assert "window of 8 samples" in qrbm(*command, "--window", 8).out


def test_one_recording_per_class_is_split_and_says_so(qrbm):
    Path("d").mkdir()
    for name, samples in zip(["low", "high"], tones(2, 256)[0], strict=True):
        np.savetxt(f"d/{name}.txt", np.c_[0 * samples, samples])
    out = qrbm("train", "d", "-o", "m.npz", "--window", 32, "--channel", 2).out
    assert "100.0%" in out
    assert "No whole recording of 'high', 'low'" in out
    assert (load("m.npz").recipe.window, load("m.npz").recipe.channel) == (32, "2")


def test_only_a_boltzmann_machine_does_without_labels(qrbm):
    Path("t.csv").write_text("1,1,0\n0,0,1\n")
    assert "no labels" in qrbm("train", "t.csv", "-o", "m.npz").err
    assert qrbm("train", "t.csv", "-o", "m.npz", "--boltzmann", "--hidden", 2).status == 0
    machine = load("m.npz").network
    assert isinstance(machine, BoltzmannMachine)
    assert machine.shape == (3, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.csv -o m.npz", "missing.csv: No such file"),
        ("d.npz -o old.npz", "already exists"),
        ("d.npz -o d.npz --overwrite", "is the training data"),
        ("d.npz -o . --overwrite", "is a folder"),
        ("d.npz -o nowhere/m.npz", "does not exist"),
        ("old.npz -o m.npz", "not an .npz file"),
        ("d.npz -o m.npz --hidden 8x4", "--hidden takes sizes"),
        ("d.npz -o m.npz --hidden 999999", "65,536"),
        ("d.npz -o m.npz --bands 99", "99 bands"),
        ("d.npz -o m.npz --target weber", "--target is for tuning"),
        ("d.npz -o m.npz --tune qvm --target atlantis", "atlantis"),
        ("d.npz -o m.npz --label kind", "no columns for --label"),
        ("d.npz -o m.npz --boltzmann", "--hidden 4"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(qrbm, signals, arguments, message):
    Path("old.npz").write_text("precious")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = qrbm("train", *arguments.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_model_remembers_its_label_and_what_to_ignore(qrbm):
    Path("t.csv").write_text("7,1.5,0\n9,1.6,0\n7,9.5,1\n9,9.6,1\n")
    assert "--label" in qrbm("train", "t.csv", "-o", "m.npz").err
    out = qrbm("train", "t.csv", "-o", "m.npz", "--label", 3, "--ignore", 1).out
    assert "from the column 3" in out
    assert "Accuracy: 100.0%" in qrbm("run", "m.npz", "t.csv", "--backend", "exact").out


def test_rare_classes_are_found_unless_balance_is_off(qrbm):
    rng = np.random.default_rng(0)
    failed = np.arange(600) < 40
    np.savez("d.npz", features=rng.normal(1.5 * failed, 1)[:, None], labels=failed)
    command = "train", "d.npz", "-o", "m.npz", "--overwrite", "--epochs", 60
    plain, balanced = (json.loads(qrbm(*command, "--json", *o).out) for o in (["--no-balance"], []))
    assert balanced["classes"] == [False, True]
    assert balanced["recall"][1] >= 0.6 > plain["recall"][1]
    assert balanced["balanced_accuracy"] == np.mean(balanced["recall"])
    assert f"mean recall: {balanced['balanced_accuracy']:.1%}" in qrbm(*command).out


def test_a_sparse_network_says_what_it_reads(qrbm):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.random((40, 3)), np.arange(40) % 2])
    rows[:, 1] += 3 * rows[:, 3]
    np.savetxt("t.csv", rows, delimiter=",", header="hum,signal,hiss,label")
    command = "train", "t.csv", "-o", "m.npz", "--overwrite", "--fan-in", 1, "--holdout", 0
    assert "1 reads signal." in qrbm(*command).out
    fields = json.loads(qrbm(*command, "--hidden", 6, "--json").out)
    first, last = load("m.npz").network.layers
    used = np.flatnonzero(last.mask.any(axis=1))
    assert fields["units_in_use"] == [len(used), 2]
    assert fields["unit_inputs"][0] == {str(j): [first.mask[:, j].argmax()] for j in used}
    assert fields["class_features"] == [["signal"], ["signal"]]


TUNE = "train d.npz --bands 2 --holdout 0 --tune qvm --target weber --shots 50 --steps 3"


def test_tuning_states_its_shots_and_the_model_keeps_its_mitigation(qrbm, signals):
    _, out, err = qrbm(*TUNE.split(), "--mitigation", "none", "-o", "m.npz", "--json")
    fields = json.loads(out)["tuning"]
    assert fields["shots"] % (3 * 16 * 50) == 0
    assert f"takes {fields['shots']:,} shots" in err
    assert len(err.splitlines()) == len(set(err.splitlines()))  # No step repeats a warning.
    assert len(fields["loss_curve"]) == 3
    qrbm("train", "d.npz", "--bands", 2, "--holdout", 0, "-o", "plain.npz")
    assert load("m.npz").network != load("plain.npz").network
    assert np.array_equal(load("m.npz").predict(signals[0]), signals[1])
    run = "run m.npz d.npz --backend qvm --target weber --rows 1 --json"
    assert json.loads(qrbm(*run.split()).out)["mitigation"] == "none"


def test_interrupted_tuning_saves_the_last_weights(qrbm, signals, monkeypatch):
    steps, taken = tuning.tuning_steps, []

    def interrupted(*arguments, **options):
        taken.append(next(steps(*arguments, **options)))
        yield taken[0]
        raise KeyboardInterrupt

    monkeypatch.setattr(tuning, "tuning_steps", interrupted)
    status, _, err = qrbm(*TUNE.split(), "-o", "m.npz")
    assert status != 0
    assert "Saved m.npz after 1 step" in err
    assert load("m.npz").network == taken[0].network
