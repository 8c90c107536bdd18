import subprocess
import sys
from pathlib import Path

import expr_pca as ep

R_FILE = Path(__file__).parents[1] / "fixtures/io/matrix.rds"


def in_new_process(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=True).stdout


def test_what_is_hidden_while_loading_can_be_imported_later(tmp_path):
    code = f"""
import sys, pathlib
from expr_pca.cli.startup import quick_imports
with quick_imports(pathlib.Path("x.rds")):
    from expr_pca.workflow.source import Source
print("xarray" in sys.modules, "dask" in sys.modules)
print(Source(pathlib.Path({str(R_FILE)!r})).read().shape)
"""
    assert in_new_process(code, tmp_path).splitlines() == ["False False", str(ep.read(R_FILE).shape)]


def test_a_fresh_process_can_still_work_lazily(tmp_path):
    ep.io.write_h5ad(ep.datasets.tissues(), tmp_path / "x.zarr")
    code = "from expr_pca.cli import main; main(['qc', 'x.zarr', '--lazy', '-o', 'out'])"
    assert "PC1 33.6%" in in_new_process(code, tmp_path)
