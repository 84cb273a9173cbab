import json
from pathlib import Path

import pytest

from qrbm_compile import Network, compile, save
from tests.oracles import random_machine, random_product


@pytest.mark.parametrize("shape", ["6-3-2", "6x3x2", " 6, 3, 2", "6×3×2"])
def test_a_shape_costs_what_a_model_of_that_shape_costs(qrbm, shape):
    network = Network([random_product(6, 3), random_product(3, 2)])
    save(network, "model.npz")
    fields = json.loads(qrbm("inspect", shape, "--neuron", "product", "--json").out)
    of_model = json.loads(qrbm("inspect", "model.npz", "--json").out)
    for layer, own in zip(fields["layers"], of_model["layers"], strict=True):
        assert layer["templates"] == own["templates"]
    assert 0.01 < fields["output_error"] < 0.03  # Shots alone give 0.013.
    assert (fields["qubits"], fields["circuits"], fields["two_qubit_gates"]) == (18, 2, 19)
    assert qrbm("inspect", "model.npz").out.strip() == str(compile(network).report())


@pytest.mark.parametrize("neuron", ["rotation", "product"])
def test_the_papers_network_has_no_signal_left(qrbm, neuron):
    outcome = qrbm("inspect", "2048-1800-4", "--neuron", neuron)
    assert outcome.status == 0
    assert "Tiled into" in outcome.out and "no signal" in outcome.out


def test_targets_are_compared_in_one_table(qrbm):
    arguments = "inspect", "4-2", "--target", "weber", "--target", "ideal"
    rows = qrbm(*arguments).out.splitlines()[2:4]
    reports = json.loads(qrbm(*arguments, "--json").out)["targets"]
    for row, report in zip(rows, reports, strict=True):
        keys = "target", "gate", "circuits", "qubits", "two_qubit_gates"
        assert row.split()[:5] == [str(report[key]) for key in keys]


def test_options_reach_the_compiler(qrbm):
    def fields(*arguments):
        return json.loads(qrbm("inspect", *arguments, "--json").out)

    assert fields("8-4", "--max-qubits", 5)["qubits"] == 5
    placed = fields("1-1", "--qubits", "4,5 4,6 4,7", "--exclude", "4,5-4,6")
    assert {q for _, q in placed["layers"][0]["templates"][0]["start"]} == {"q(4, 6)", "q(4, 7)"}
    save(random_machine(5, 3, spread=0.2), "rbm.npz")
    loose = fields("rbm.npz", "--tolerance", 0.1)
    assert 0 < loose["layers"][0]["bound"] <= 0.1
    assert loose["two_qubit_gates"] < fields("5-3", "--boltzmann")["two_qubit_gates"]


def test_drawings(qrbm):
    assert qrbm("inspect", "2-2-1", "--circuit", "textbook").out.count("v0: ") == 2
    assert (
        qrbm("inspect", "2-2-1", "--circuit", "logical", "--layer", 2, "--plot", "c.svg").status
        == 0
    )
    assert "Ry(t0)</text>" in Path("c.svg").read_text()
    assert json.loads(qrbm("inspect", "2-1", "--plot", "chip.png", "--json").out)["qubits"] == 3
    picture = Path("chip.png").read_bytes()
    assert picture.startswith(b"\x89PNG")
    assert "already exists" in qrbm("inspect", "3-1", "--plot", "chip.png").err
    assert Path("chip.png").read_bytes() == picture


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("8", "two or more sizes"),
        ("8-0", "above 0"),
        ("99999999-4", "too large"),
        ("8000-8000-8000-8000", "weights"),
        ("missing.npz", "missing.npz"),
        ("missing.npz --neuron product", "go with a shape"),
        ("4-2 --tolerance 0.1", "Boltzmann"),
        ("4-2 --boltzmann --tolerance 0.1", "model file"),
        ("40-2 --boltzmann --target ideal --target line", "line: "),
        ("4-2 --layer 2 --circuit native", "no layer 2"),
        ("4-2 --circuit native --json", "needs a file"),
        ("4-2 --plot chip.doc", ".png"),
        ("4-2 --plot c.doc --circuit native", ".txt"),
        ("30-20 --plot c.pdf --circuit native", "too long"),
        ("4-2-2 --plot c.svg --circuit native", "--layer"),
    ],
)
def test_mistakes(qrbm, arguments, message):
    outcome = qrbm("inspect", *arguments.split())
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err
    assert not list(Path().iterdir())
