from dataclasses import replace
from pathlib import Path

import cirq
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qrbm_compile.errors import QRBMError
from qrbm_compile.target import Target, load_target
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.price import GooglePrice, IBMPrice, Price

FIXTURES = Path(__file__).parents[1] / "fixtures"
LINE = 'qubits = 3\ncouplers = "adjacent"\n'


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("targets") / "chip.toml"

    def read(text, encoding="utf-8"):
        path.write_text(text, encoding)
        return load_target(path)

    return read


def test_figures_go_to_their_parts(read):
    target = read("""
        Gate = "sqrt-iSWAP"
        couplers = [["0,1", [0, 0]], "0_1-1_1", "q(1, 1) - q(1, 2)"]
        exclude = ["0,0"]
        [calibration]
        readout-error = 0.02
        [qubit."1,1"]
        readout_error = [0.01, 0.1]
        [coupler."1,2-1,1"]
        coupler_error = 0.05
    """)
    assert (target.name, target.gate, target.couplers) == ("chip", "sqrt_iswap", ((0, 1), (1, 2)))
    assert target.calibration.readout_error.tolist() == [[0.02, 0.02], [0.01, 0.1], [0.02, 0.02]]
    assert target.calibration.coupler_error.tolist() == [0.0035, 0.05]
    assert {"gate_error", "coupler_error"} & set(target.calibration.assumed) == {"gate_error"}


def test_both_versions_of_the_format_open():
    old, new = (load_target(FIXTURES / f"target_format_{version}.toml") for version in (1, 2))
    assert (old.price, old.limits) == (Price(), JobLimits())
    assert new.price == Price("USD", per_job=0.3, per_shot=0.00145)
    assert (new.limits.rows, new.limits.row_shots, new.limits.seconds) == (100, 20_000, None)
    assert old.couplers == new.couplers == ((0, 1), (1, 2))
    np.testing.assert_equal(vars(old.calibration), vars(new.calibration))


def test_a_formula_brings_its_providers_limits(read):
    ibm = read(LINE + "[price]\nformula = 'IBM'\nper_shot = 0.004\n[limits]\nseconds = 60")
    assert ibm.price == IBMPrice(per_shot=0.004)
    assert (ibm.limits.shots, ibm.limits.seconds) == (10_000_000, 60)
    assert read(LINE + "price.formula = 'google'").price == GooglePrice()
    assert read("processor = 'rainbow'").price == GooglePrice()


def test_a_processor_can_be_trimmed(read):
    target = read('processor = "Rainbow"\ngate = "sqrt_iswap"\nexclude = ["7,2"]', "utf-8-sig")
    assert (len(target.qubits), target.gate) == (22, "sqrt_iswap")


@pytest.mark.parametrize("gate", ["cz", "sqrt_iswap", "syc"])
def test_the_noise_model_has_the_files_error(read, gate):
    target = read(f"""{LINE}gate = "{gate}"
        calibration = {{ coupler_error = 0.15, readout_error = 0, t1_ns = inf, tphi_ns = inf }}""")
    circuit = cirq.Circuit(target.two_qubit_gate(*target.qubits[:2]))
    simulator = cirq.DensityMatrixSimulator(noise=target.noise_model())
    state = simulator.simulate(circuit).final_density_matrix
    assert state[0, 0] == pytest.approx(1 - 0.15 * 12 / 15)  # 12 of the 15 Paulis flip a bit.


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "couplers: .* missing"),
        ("qubits = ", "not valid TOML.*end of document"),
        ("version = 3\nfuture = 1", "version: Format 3 is newer"),
        ("version = '1'", "version: Expected 2"),
        ("cuplers = []", "Unknown key 'cuplers'. Did you mean 'couplers'"),
        (LINE + "Qubits = 4", "'qubits' is given twice"),
        (LINE + "gate = 'cnot'", "gate: Unknown gate 'cnot'"),
        (LINE + "name = 3", "name: Expected text"),
        (LINE + "exclude = [7]", r"exclude: .* no usable qubit q\(7\)"),
        (LINE + "exclude = [0, 1, 2]", "exclude: No qubit"),
        (LINE + "processor = 'weber'", "qubits: A file that names a processor"),
        ("processor = 'wilow_pink'", "processor: .* Did you mean 'willow_pink'"),
        ("qubits = 1_000_000_000", "qubits: A target has 1 to 10,000"),
        ("qubits = 9000\ncouplers = 'all'", "couplers: .* at most 100,000"),
        ("qubits = [1, '1']", r"qubits: q\(1\) is listed twice"),
        ("qubits = [true]", "qubits: True is not a qubit"),
        ("qubits = 2\ncouplers = [[0, 2]]", r"couplers: q\(2\) is not among"),
        ("couplers = [[0, 0]]", "couplers: .* to itself"),
        ("couplers = [[0, 1, 2]]", "couplers: .* not a coupler"),
        ("couplers = 'adjacent'", "couplers: .* needs the key 'qubits'"),
        (LINE + "[calibration]\ngate_error = 1.5", "calibration: gate_error: .* probability"),
        (LINE + "[calibration]\ngate_error = nan", "gate_error: .* not nan"),
        (LINE + "[calibration]\nt1_ns = 70", "t1_ns: .* 70_000"),
        (LINE + "[calibration]\nreadout_error = [0.1]", "readout_error: Expected"),
        (LINE + "[calibration]\ngate = 'cz'", "'gate' belongs above"),
        (LINE + "[qubit.1]\ncoupler_error = 0.1", 'qubit."1": Unknown key'),
        (LINE + "[coupler.0-2]", 'coupler."0-2": .* no usable coupler'),
        (LINE + "[coupler.0-1]\n[coupler.1-0]", "given twice"),
        (LINE + "[price]\nper_shot = 1", "price: Give a unit"),
        (LINE + "[price]\nunit = 'USD'\nper_job = 1", "price: Give per_shot"),
        (LINE + "[price]\nunit = 'USD'\nper_shot = -1", "price: per_shot: Expected an amount"),
        (LINE + "[price]\nunit = 'USD'\nformula = 'ibm'", "price: unit: A formula gives seconds"),
        (LINE + "[price]\nformula = 'aws'", "price: formula: Unknown formula"),
        (LINE + "[limits]\nrows = 0", "limits: .* rows must be at least 1"),
        (LINE + "[limits]\nshots = inf", "limits: shots: Expected a whole number"),
        (LINE + "[limits]\nexclude = [1]", "limits: The key 'exclude' belongs above"),
    ],
)
def test_a_fault_is_reported_with_its_file_key_and_cause(read, text, message):
    with pytest.raises(QRBMError, match=rf"chip\.toml: .*{message}"):
        read(text)


def test_another_encoding_is_named(read):
    with pytest.raises(QRBMError, match="UTF-8"):
        read(LINE, "utf-16")


KEYS = "version name processor gate qubits couplers exclude calibration qubit coupler price limits"
ENTRIES = st.recursive(
    st.sampled_from(["0", "1", "-1", "0.1", "true", "nan", "''", "'0-1'", "'1,2'", "2020-01-01"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.builds("{{ {} = {} }}".format, st.sampled_from(["0", "0-1", "gate_error"]), inner)
    ),
)


@given(entry=ENTRIES)
@pytest.mark.parametrize("key", KEYS.split())
def test_any_entry_gives_a_sound_target_or_a_message(read, key, entry):
    entries = {"qubits": "3", "couplers": "'adjacent'", key: entry}
    try:
        target = read("\n".join(f"{key} = {entry}" for key, entry in entries.items()))
    except QRBMError as error:
        assert "chip.toml" in str(error)
    else:
        assert np.all(target.calibration.gate_error <= 0.5) and target.qubits


@pytest.mark.parametrize(
    "target",
    [
        replace(load_target("grid"), name='a "b"\n\x7fµ😀'),
        load_target("ideal").restricted_to("0 5 6"),
        load_target("line"),
        load_target("weber", gate="syc").without("4,5 5,5-5,6"),
        load_target(FIXTURES / "target_format_2.toml"),
        load_target("fake_manila"),
    ],
    ids=["grid", "ideal", "line", "weber", "priced", "ibm"],
)
def test_a_saved_target_loads_as_it_was(target, tmp_path):
    target.save(tmp_path / "saved.toml")
    loaded = load_target(tmp_path / "saved.toml")
    for field in (
        "name",
        "description",
        "gate",
        "qubits",
        "couplers",
        "processor",
        "price",
        "limits",
    ):
        assert getattr(loaded, field) == getattr(target, field)
    np.testing.assert_equal(vars(loaded.calibration), vars(target.calibration))
    with pytest.raises(QRBMError, match="already exists"):
        target.save(tmp_path / "saved.toml")


def test_a_target_that_no_file_can_hold_leaves_none(tmp_path):
    named = Target.from_graph(nx.path_graph(cirq.NamedQubit.range(2, prefix="a")))
    with pytest.raises(QRBMError, match="cannot hold graph: qubits: 'a0' is not a qubit"):
        named.save(tmp_path / "named.toml")
    assert not list(tmp_path.iterdir())
