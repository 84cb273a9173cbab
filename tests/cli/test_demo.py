import re
from pathlib import Path


def test_both_networks_are_trained_compiled_and_run(qrbm):
    outcome = qrbm("demo", "--rows", 8)
    assert outcome.status == 0 and "The data is simulated" in outcome.out
    joint, default, paper = map(float, re.findall(r"off by ([\d.]+)", outcome.out))
    assert max(default, paper) < 0.05 < joint
    assert "2048-1800-4, exactly" in outcome.out
    assert not list(Path().iterdir())
