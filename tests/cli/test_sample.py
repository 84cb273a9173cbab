import json

import numpy as np
import pytest

from qrbm_compile.ir import BoltzmannMachine, RotationLayer
from qrbm_compile.model.file import load, save
from tests.oracles import exact_distribution


@pytest.fixture(autouse=True)
def machine(qrbm):
    save(BoltzmannMachine([[1, -1], [2, 0.5], [-1, 1]], [0, -1, 0], [0.5, 0]), "rbm.npz")


@pytest.mark.parametrize("backend", ["exact", "simulator", "qvm"])
def test_json_and_file_hold_the_same_samples(qrbm, backend):
    fields = json.loads(
        qrbm("sample", "rbm.npz", "--backend", backend, "--json", "-o", "s.npz").out
    )
    assert np.shape(fields["visible"]) == (1000, 3)
    assert fields["distance"] < 3 * fields["distance_floor"] < 0.3
    with np.load("s.npz") as saved:
        assert saved["visible"].tolist() == fields["visible"]


def test_text_shows_the_floor_and_the_bound(qrbm):
    out = qrbm("sample", "rbm.npz", "--tolerance", 0.2).out
    assert "shot-noise floor" in out
    assert "The tolerance accounts for at most 0." in out


def test_a_machine_too_large_for_the_chip_is_still_sampled_exactly(qrbm):
    save(BoltzmannMachine(np.ones((200, 2)), np.zeros(200), np.zeros(2)), "big.npz")
    assert qrbm("sample", "big.npz").status == 1
    assert qrbm("sample", "big.npz", "--backend", "exact").status == 0


def test_a_network_is_sent_to_run(qrbm):
    save(RotationLayer([[1]], [0]), "layer.npz")
    assert "qrbm run" in qrbm("sample", "layer.npz").err


def test_noisy_backends_choose_the_tolerance_unless_it_is_given(qrbm):
    def bound(*options):
        return json.loads(qrbm("sample", "rbm.npz", "--json", *options).out)["bound"]

    assert bound() == bound("--backend", "qvm", "--tolerance", 0) == 0
    assert bound("--backend", "qvm") == bound("--tolerance", "auto") > 0
    assert "neither a number nor auto" in qrbm("sample", "rbm.npz", "--tolerance", "best").err


def test_clamped_units_keep_their_bits_and_the_rest_follow_the_conditional(qrbm):
    outcome = qrbm(
        "sample", "rbm.npz", "--clamp", "v2 = 1", "--clamp", "0=0", "--shots", 20_000, "--json"
    )
    visible = np.array(json.loads(outcome.out)["visible"])
    assert (visible[:, [0, 2]] == [0, 1]).all()
    joint = exact_distribution(load("rbm.npz").network).reshape(2, 2, 2, 4).sum(axis=-1)[0, :, 1]
    assert visible[:, 1].mean() == pytest.approx(joint[1] / joint.sum(), abs=0.015)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--clamp", "1=2"), "as in 3=0"),
        (("--clamp", "1=0,1=1"), "both 0 and 1"),
        (("--clamp", "7=0"), "from 0 to 2"),
        (("--target", "weber", "--target", "rainbow"), "takes it once"),
    ],
)
def test_a_bad_clamp_or_a_second_target_is_refused(qrbm, options, message):
    outcome = qrbm("sample", "rbm.npz", *options)
    assert outcome.status == 1 and message in outcome.err
