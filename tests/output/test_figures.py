from types import SimpleNamespace
from xml.etree import ElementTree

import cirq
import networkx as nx
import numpy as np
import pytest
from matplotlib.text import Annotation

import qrbm_compile as qrbm
from qrbm_compile.model.recipe import Recipe
from qrbm_compile.output.circuit_figure import circuit_figure, save_circuit
from qrbm_compile.output.diagram import circuit_text
from qrbm_compile.output.figures import comparison_figure, report_figure, result_figure, save_figure
from tests.oracles import random_machine, random_product, random_rotation, sparse


def svg_texts(source):
    return [element.text for element in ElementTree.fromstring(source).findall(".//{*}text")]


def test_the_map_puts_units_on_their_qubits_and_the_bars_give_the_counts():
    program = qrbm.compile(random_rotation(4, 2))
    chip, gates, _ = report_figure(program.report()).axes[:3]
    labels = {(t.get_text(), t.get_weight()): t.xy for t in chip.findobj(Annotation)}
    (circuit,) = program.circuits([0.5] * 4)
    for unit, qubit in enumerate(circuit[-1].operations[0].qubits):
        assert tuple(labels[f"h{unit}", "bold"]) == (qubit.col, -qubit.row)
    widths = [bar.get_width() for bar in gates.patches]
    assert (widths[0], widths[-1]) == (
        16,
        sum(op.gate == cirq.CZ for op in circuit.all_operations()),
    )


def test_the_map_tells_each_qubits_copy_and_feature(tmp_path):
    layer, columns = sparse(random_rotation, 12, 3, 4), tuple(f"$\\x{i}$" for i in range(12))
    model = qrbm.Model(
        qrbm.Network([layer], joint=False), Recipe(columns=columns), classes=list("abc")
    )
    program = qrbm.compile(model.network)
    figure = report_figure(program.report(), model=model)
    chip, (tile,) = figure.axes[0], program.layers[0].tiles()
    labels = {
        tuple(t.xy): t.get_text() for t in chip.findobj(Annotation) if t.get_weight() != "bold"
    }
    for unit, shade in enumerate(chip.collections[1:4]):
        shaded = {tuple(place) for place in np.vstack(shade.get_segments()).round()}
        inputs = {f"v{i}" for i in np.flatnonzero(layer.mask[:, unit])}
        assert {labels[place] for place in shaded} == {*inputs, f"h{unit}"}
    save_figure(figure, tmp_path / "chip.svg")
    key = {f"v{i} = {columns[i]}" for i in tile.visible} | {"Copy 2: h1 = b"}
    assert key <= set(svg_texts((tmp_path / "chip.svg").read_bytes()))
    with pytest.raises(qrbm.QRBMError, match="The report is of"):
        report_figure(program.report(), model=random_rotation(2, 2))


def test_rows_that_were_not_run_are_left_out_and_shots_may_differ():
    layer, X = random_rotation(2, 1), np.random.default_rng(0).random((3, 2))
    outputs = layer.probabilities(X) + np.array([[0.1], [np.nan], [-0.3]])
    result = SimpleNamespace(probabilities=outputs, stderr=outputs / 9)
    result.layers = [SimpleNamespace(shots=np.array([[16], [0], [64]]))]
    result.provenance = {"backend": "qvm", "target": "weber"}
    figure = result_figure(layer, X, result)
    assert figure.get_suptitle() == "qvm for weber, 16 to 64 shots; 1 row not run"
    assert figure.axes[0].get_title().startswith("0.2000 from exact")
    assert len(figure.axes[0].lines[0].get_xdata()) == 2


def test_any_chip_can_be_drawn(tmp_path):
    named = nx.relabel_nodes(nx.balanced_tree(2, 2), lambda n: cirq.NamedQubit(f"$\\bad{n}$<"))
    reports = [
        qrbm.compile(random_machine(3, 2), qrbm.Target.from_graph(named, name="$\\x$")).report(),
        qrbm.compile(random_product(1, 1), "line").report(),
        qrbm.compile(random_rotation(9, 2), "ideal", max_qubits=6).report(),
    ]
    save_figure(report_figure(*reports), tmp_path / "chips.SVG")
    texts = svg_texts((tmp_path / "chips.SVG").read_bytes())
    assert {"$\\bad0$<", "q(31)"} <= set(texts)
    assert sum(str(text).startswith("Layer 1") for text in texts) == 3


@pytest.mark.filterwarnings("error")
def test_class_names_stay_text(tmp_path):
    classes = "$\\bad$", "_<&>\x07", "歯車", "x" * 500
    model = qrbm.Model(qrbm.Network([random_rotation(2, 4)]), classes=classes)
    X = np.random.default_rng(0).random((5, 2))
    result = qrbm.run(qrbm.compile(model.network, "ideal"), X, shots=50)
    figure = result_figure(model, X, result, confusion=np.arange(16).reshape(4, 4))
    assert figure.axes[0].lines[1].get_ydata().tolist() == result.probabilities[:, 1].tolist()
    save_figure(figure, tmp_path / "run.svg")
    texts = svg_texts((tmp_path / "run.svg").read_bytes())
    assert [texts.count(name) for name in ("(1) $\\bad$", "(2) _<&> ", "(3) 歯車")] == [2, 2, 2]
    with pytest.raises(qrbm.QRBMError, match="shape"):
        result_figure(model, X[:2], result)


@pytest.mark.parametrize("stage", ["textbook", "native"])
def test_a_folded_diagram_loses_nothing(stage):
    (group,) = qrbm.compile(random_rotation(3, 2)).layers[0].groups
    whole, folded = circuit_text(group, stage), circuit_text(group, stage, width=60)
    assert max(map(len, folded.splitlines())) <= 60 < max(map(len, whole.splitlines()))
    assert whole.count("@") == folded.count("@") > 0
    assert all(symbol in folded for symbol in group.symbols(stage))


def test_a_picture_has_every_gate_of_one_copy_within_a_page_width(tmp_path):
    (group,) = qrbm.compile(random_rotation(8, 3), joint=False).layers[0].groups
    assert len(group.stages.copies) == 3
    figure = circuit_figure(group, "logical")
    texts = [text.get_text() for text in figure.axes[0].texts]
    markers = [line.get_marker() for line in figure.axes[0].lines]
    assert {f"Ry(t{slot})" for slot in range(8 + 15)} == {t for t in texts if t.startswith("Ry")}
    assert (markers.count("+"), texts.count("M")) == (2 * 8 - 2, 1)
    assert figure.get_figwidth() < 11
    for suffix, start in ("pdf", b"%PDF"), ("PNG", b"\x89PNG"), ("txt", b""):
        save_circuit(group, "native", path := tmp_path / f"circuit.{suffix}")
        assert path.read_bytes().startswith(start)
    assert (tmp_path / "circuit.txt").read_text().strip() == circuit_text(group).strip()


def test_a_circuit_too_large_to_draw_is_refused():
    (group,) = qrbm.compile(random_rotation(60, 60), "ideal").layers[0].groups
    with pytest.raises(qrbm.QRBMError, match="smaller shape"):
        circuit_text(group, "logical")


def test_a_chip_that_is_numbered_in_rows_is_drawn_in_rows():
    heavy_hex = qrbm.load_target("heavy_hex").graph
    numbered = nx.convert_node_labels_to_integers(heavy_hex, ordering="sorted")
    numbered.add_node(99)  # All of its couplers are dead.
    report = qrbm.compile(random_rotation(4, 2), qrbm.Target.from_graph(numbered)).report()
    drawn = report_figure(report).axes[0].collections[-1].get_offsets()
    assert {(-y, x) for x, y in drawn.tolist()} == {(q.row, q.col) for q in heavy_hex}


def test_a_comparison_joins_the_means_of_seeds_and_keeps_units_apart():
    runs = [
        {"target": target, "unit": unit, "mitigation": "twins", "shots": "auto", "budget": budget}
        | {"seed": seed, "cost": budget - seed, "agreement": budget / 100 + seed / 10}
        | {"mean_error": 1 / budget, "mean_error_stderr": 0.01}
        for target, unit in (("fake_fez", "s"), ("lab", "USD"))
        for budget in (50, 5)
        for seed in (0, 2)
    ]
    figure = comparison_figure({"runs": runs, "rows": 20, "backend": "qvm"})
    assert [axes.get_xlabel() for axes in figure.axes] == 2 * ["price (s)"] + 2 * ["price (USD)"]
    assert figure.axes[0].lines[-1].get_xydata() == pytest.approx(np.array([[4, 0.15], [49, 0.6]]))
    assert figure.axes[3].lines[-1].get_ydata() == pytest.approx([0.2, 0.02])
    assert [text.get_text() for text in figure.axes[3].get_legend().texts] == ["lab"]
    runs += [run | {"mitigation": "none"} for run in runs]
    legend = comparison_figure({"runs": runs, "rows": 20, "backend": "qvm"}).axes[3].get_legend()
    assert [text.get_text() for text in legend.texts] == ["lab, twins", "lab, none"]
