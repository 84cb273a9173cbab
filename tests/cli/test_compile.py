from pathlib import Path

import numpy as np
import pytest

from qrbm_compile import Model, Network, save
from tests.oracles import exact_distribution, measured_distribution, random_machine, random_rotation
from tests.output.readers import read_manifest, ready_circuits

LAYER = random_rotation(2, 2)


@pytest.fixture(autouse=True)
def files(qrbm):
    save(
        Model(Network([LAYER]), input_low=[0, 0], input_high=[10, 10], classes=("a", "b")), "m.npz"
    )
    save(random_machine(2, 1), "rbm.npz")
    Path("data.csv").write_text("p,q,label\n1,5,a\n10,2,b\n")


@pytest.mark.parametrize("format", ["cirq", "qasm", "proto"])
def test_data_is_scaled_and_becomes_ready_circuits(qrbm, format):
    outcome = qrbm("compile", "m.npz", "-o", "out", "--input", "data.csv", "--format", format)
    assert outcome.status == 0 and "manifest.json" in outcome.out
    found = [measured_distribution(circuit) for _, _, circuit in ready_circuits(Path("out"))]
    exact = [exact_distribution(LAYER, x) for x in ([0.1, 0.5], [1, 0.2])]
    assert np.array(found) == pytest.approx(np.array(exact), abs=1e-6)


def test_a_template_on_chosen_qubits(qrbm):
    outcome = qrbm("compile", "m.npz", "-o", "out", "--qubits", "4,5 4,6", "--stage", "routed")
    assert "--input" in outcome.out
    manifest = read_manifest(Path("out"))
    assert (manifest["version"], manifest["stage"], manifest["classes"]) == (
        2,
        "routed",
        ["a", "b"],
    )
    assert set(manifest["templates"][0]["output_qubits"]) <= {"q(4, 5)", "q(4, 6)"}
    assert qrbm("compile", "rbm.npz", "-o", "out").status == 1
    assert "1 circuit file" in qrbm("compile", "rbm.npz", "-o", "out", "--overwrite").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.npz -o . --overwrite", "of their own"),
        ("m.npz -o m.npz --overwrite", "is a file"),
        ("m.npz -o no/out", "does not exist"),
        ("m.npz -o out --input none.csv", "none.csv"),
        ("rbm.npz -o out --input data.csv", "takes no inputs"),
    ],
)
def test_mistakes(qrbm, arguments, message):
    outcome = qrbm("compile", *arguments.split())
    assert outcome.status == 1 and message in outcome.err
    assert len(list(Path().iterdir())) == 3


def test_a_run_is_plotted(qrbm):
    refused = qrbm("run", "m.npz", "data.csv", "--plot", "run.txt")
    assert (refused.status, refused.out) == (1, "")
    assert qrbm("run", "m.npz", "data.csv", "--plot", "run.svg").status == 0
    assert "of 2 rows right" in Path("run.svg").read_text(encoding="utf-8")
