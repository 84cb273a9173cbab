import re
from pathlib import Path


def test_both_neurons_are_trained_compiled_and_run(qrbm):
    outcome = qrbm("demo", "--rows", 2)
    assert outcome.status == 0 and "The data is simulated" in outcome.out
    accuracies = re.findall(r"([\d.]+)% of the test", outcome.out)
    assert len(accuracies) == 2 and min(map(float, accuracies)) > 90
    assert "28 two-qubit gates" in outcome.out
    assert outcome.out.count("2 of the 200 on the noisy virtual machine") == 2
    assert not list(Path().iterdir())
