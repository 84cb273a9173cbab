"""The manual's code, its commands and the examples all run."""

import json
import re
import runpy
import shlex
import sys
import tempfile
from pathlib import Path

import pytest
import typer

from qrbm_compile.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
QUICK = {"paper_experiment.py": ["--quick"], "paper_on_chip.py": ["--quick"]}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@each_page
def test_python_blocks_run(page):
    names = {}
    for block in re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        exec(compile(block, page.name, "exec"), names)


@each_page
def test_commands_and_their_options_exist(page):
    commands = typer.main.get_command(app).commands
    for line in re.findall(r"(?:^ *|`)qrbm ([a-z][^`\n#]*)", page.read_text("utf-8"), re.M):
        name, *words = shlex.split(line)
        known = {
            option
            for parameter in commands[name].params
            for option in parameter.opts + parameter.secondary_opts
        }
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, line


@each_page
def test_links_lead_somewhere(page):
    for link, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        linked = page.parent / (link or page.name)
        assert linked.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings}


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run(example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example.name, *QUICK.get(example.name, [])])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


def test_the_tutorial_is_stored_without_outputs_and_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    notebook = json.loads((ROOT / "examples" / "tutorial.ipynb").read_text("utf-8"))
    names = {}
    for cell in (cell for cell in notebook["cells"] if cell["cell_type"] == "code"):
        assert cell["outputs"] == [] and cell["execution_count"] is None
        exec("".join(line for line in cell["source"] if not line.startswith("%")), names)
    assert (names["noisy"] == names["exact"]).mean() > 0.9
    none, readout, twins = map(float, re.findall(r"mean error (\S+)", capsys.readouterr().out))
    assert twins < min(none, readout) / 2
