import re
from pathlib import Path


def test_both_networks_are_run_and_priced_and_a_picture_replaces_no_file(qrbm):
    Path("qrbm-demo.png").write_text("mine")
    outcome = qrbm("demo", "--rows", 8)
    assert outcome.status == 0 and "The data is simulated" in outcome.out
    exact, noisy, paper_exact, paper = map(float, re.findall(r"([\d.]+)% right", outcome.out))
    assert min(noisy - exact, paper - paper_exact) >= -12.5 and paper >= 75
    assert len(re.findall(r"An answer costs +[\d.]+ s", outcome.out)) == 2
    assert Path("qrbm-demo.png").read_text() == "mine"
    assert Path("qrbm-demo-2.png").read_bytes().startswith(b"\x89PNG")
