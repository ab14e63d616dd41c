"""The examples in the README and the docs, each page in a folder of its own."""

import re
import shlex
import shutil

import mdtraj
import numpy as np
import pytest

import skbfactor as skb
from tests.samples import ATOMS, ROOT, UBIQUITIN, optional, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXTRAS = {"training.md": "optax", "plots.md": "plotly"}


@pytest.fixture
def workspace(tmp_path, monkeypatch, fragment_files):
    """Make the files that the pages speak of."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(fragment_files[0].parent, "my_structures")
    write(tmp_path, [">ubiquitin", UBIQUITIN], "ubiquitin.fasta")
    frame = mdtraj.load(write(tmp_path, ATOMS, "run.pdb"))
    frames = mdtraj.Trajectory(
        np.random.default_rng(0).normal(frame.xyz, 0.01, (4, len(ATOMS), 3)), frame.topology
    )
    frames.save("run.xtc")
    frames.save("ensemble.pdb")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, workspace, cli):
    if page.name in EXTRAS:
        optional(EXTRAS[page.name])
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            result = cli(*shlex.split(line)[1:])
            assert result.exit_code == 0, result.stderr


def test_the_reference_lists_every_public_name():
    assert set(re.findall(r"::: skbfactor\.(\w+)", (ROOT / "docs/api.md").read_text())) == set(
        skb.__all__
    )


def test_every_table_is_filled():
    assert not [page.name for page in PAGES if "-->\n<!-- end -->" in page.read_text("utf-8")]
