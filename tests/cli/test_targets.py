import json
from pathlib import Path


def test_the_list_has_googles_chips_and_the_examples(qrbm):
    listed = {row["name"]: row for row in json.loads(qrbm("targets", "--json").out)["targets"]}
    assert (listed["willow_pink"]["qubits"], listed["line"]["noise"]) == (105, "unknown")
    assert all(name in qrbm("targets").out for name in listed)


def test_a_description_points_at_the_worst_parts(qrbm):
    assert "q(5, 5)-q(6, 5)" in qrbm("targets", "Willow-Pink").out


def test_json_holds_every_figure(qrbm):
    ideal = json.loads(qrbm("targets", "ideal", "--json").out)
    assert ideal["calibration"]["t1_ns"] == [None] * 128
    assert len(ideal["coupler_qubits"]) == len(ideal["calibration"]["coupler_error"]) == 8128


def test_a_users_file_is_described_in_its_own_words(qrbm):
    Path("a.toml").write_text("name='[red]'\nqubits=2\ncouplers=[]\ncalibration.gate_error=0.01")
    out = qrbm("targets", "a.toml").out
    assert "[red]" in out and "in 2 pieces" in out and "1.000%" in out and "t1_ns" in out


def test_an_unknown_name_is_one_message(qrbm):
    status, out, err = qrbm("targets", "rainbo")
    assert (status, out) == (1, "") and "Did you mean 'rainbow'" in err


def test_a_description_gives_the_price(qrbm):
    Path("a.toml").write_text("couplers=[[0,1]]\nprice={unit='USD', per_job=0.3, per_shot=0.01}")
    assert "0.3 USD for each job, and 0.01 USD for each shot" in qrbm("targets", "a.toml").out
    assert json.loads(qrbm("targets", "a.toml", "--json").out)["price_terms"]["per_job"] == 0.3
    assert "2 s for each job, and 252 µs" in qrbm("targets", "fake_fez").out
