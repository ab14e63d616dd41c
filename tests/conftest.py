import io

import pandas as pd
import pytest
from typer.testing import CliRunner

import skbfactor as skb
from skbfactor.cli import app
from skbfactor.io.entries import read_entry
from tests import samples


@pytest.fixture(scope="session")
def protease():
    return read_entry(samples.PROTEASE).structure


@pytest.fixture(scope="session")
def toxin():
    return read_entry(samples.TOXIN).structure


@pytest.fixture(scope="session")
def fragment_files(tmp_path_factory):
    return samples.fragments(tmp_path_factory.mktemp("fragments"), 8)


@pytest.fixture
def data(fragment_files):
    return skb.load_bfactors(fragment_files)


@pytest.fixture
def cli():
    """Run a command in this process. The result's `table()` parses its standard output."""

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        result.table = lambda: pd.read_csv(io.StringIO(result.stdout), dtype={"protein": str})
        return result

    return run
