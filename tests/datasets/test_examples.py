import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

import expr_pca as ep
from expr_pca.datasets import examples
from tests.support.files import FIXTURES, put

DATA = Path(examples.__file__).parent / "data"


@pytest.mark.parametrize("name", ["bladder", "tissues"])
def test_manifest_describes_the_file(name):
    facts = ep.datasets.manifest(name)
    assert hashlib.sha256((DATA / facts["file"]).read_bytes()).hexdigest() == facts["sha256"]
    assert getattr(ep.datasets, name)().shape == (facts["n_samples"], facts["n_genes"])
    assert all(facts[key] for key in ("source", "licence", "credit", "derivation"))


def test_examples_are_small_and_exact():
    assert sum(path.stat().st_size for path in DATA.iterdir()) < 2e6
    x = ep.datasets.tissues().X
    variances = np.linalg.svd(x - x.mean(axis=0), compute_uv=False) ** 2
    np.testing.assert_allclose(variances[:3] / variances.sum(), [0.3362064, 0.1378382, 0.1029824], atol=5e-8)
    assert ep.datasets.bladder().obs.nunique().to_dict() == {"cancer": 3, "batch": 5, "outcome": 5}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves, on loopback, a small file of the real one's structure; the manifest points to it."""
    content = (FIXTURES / "tissues.rda").read_bytes()
    put(tmp_path / "served" / "t.rda", content)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as server:
        facts = ep.datasets.manifest("tissues_full") | {
            "url": f"http://127.0.0.1:{server.server_port}/t.rda",
            "git_blob": hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest(),
        }
        monkeypatch.setattr(examples, "manifest", lambda name: facts)
        monkeypatch.setenv("EXPR_PCA_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_downloads_once(server, tmp_path):
    with pytest.raises(ep.InputError, match="is not in"):
        ep.datasets.tissues(full=True, download=False)
    adata = ep.datasets.tissues(full=True)
    assert adata.shape == (4, 5)
    assert adata.obs["tissue"].tolist() == adata.obs["Tissue"].tolist() == ["liver", "colon", "liver", "kidney"]
    (tmp_path / "served" / "t.rda").unlink()
    np.testing.assert_array_equal(ep.datasets.tissues(full=True).X, adata.X)


def test_wrong_download_is_discarded(server, tmp_path):
    put(tmp_path / "served" / "t.rda", "something else")
    with pytest.raises(ep.InputError, match="not the published"):
        ep.datasets.tissues(full=True)
    assert not (tmp_path / "cache").exists()


def test_offline_says_so_and_takes_a_local_copy(server):
    server.RequestHandlerClass = lambda *request: None  # hangs up
    with pytest.raises(ep.InputError, match=r"offline.*path="):
        ep.datasets.tissues(full=True)
    assert ep.datasets.tissues(full=True, path=FIXTURES / "tissues.rda").n_obs == 4
    with pytest.raises(ep.InputError, match="not the published"):
        ep.datasets.tissues(full=True, path=FIXTURES / "two.rda")
