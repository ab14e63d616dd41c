import gzip
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import skbfactor as skb
from skbfactor import datasets
from tests.samples import ATOMS, PROTEASE, as_mmcif, write


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve a folder on loopback, and list the paths asked for."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("SKBFACTOR_DATA_DIR", str(tmp_path / "cache"))
    (tmp_path / "site").mkdir()
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}", tmp_path / "site", asked
        site.shutdown()


def test_entries_are_downloaded_once(server):
    url, folder, asked = server
    text = as_mmcif(PROTEASE).as_string()
    (folder / "1hpv.cif.gz").write_bytes(gzip.compress(text.encode()))
    write(folder, [text], "AF-P0DP23-F1-model_v6.cif")
    paths = [
        datasets.fetch_pdb("1HPV", source=url),
        datasets.fetch_pdb("1hpv", source=url),
        datasets.fetch_alphafold("p0dp23", source=url),
    ]
    assert (len(asked), len(skb.load_sites(paths))) == (2, 3 * 198)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_failures_are_named_and_not_cached(server, tmp_path):
    url, folder, _ = server
    write(folder, ["<html>Please log in</html>"], "1abc.cif.gz")
    for entry, cause in (("1abc", "HTML"), ("2abc", "404"), ("../x", "must be a PDB id")):
        with pytest.raises(skb.InputError, match=cause):
            datasets.fetch_pdb(entry, source=url)
    assert not list((tmp_path / "cache").iterdir())


def test_the_benchmark_from_a_server_and_from_a_local_copy(server):
    url, folder, asked = server
    for line in (skb.example_path().parent / "bfactor364_ids.txt").read_text().splitlines():
        if " small" in line:
            write(folder, [a for a in ATOMS[:200] if a[12:16] == " CA "], f"{line[:4]}_CA_A2.pdb")
    remote, local = (
        datasets.fetch_bfactor364("small", source=source)[0] for source in (url, folder)
    )
    assert (remote["protein"][0], remote["protein"].nunique(), len(asked)) == ("1AIE", 30, 30)
    assert remote.equals(local)
    shutil.copy(PROTEASE, folder)
    assert datasets.fetch_pdb("1HPV", source=folder) == folder / "1hpv.pdb"
