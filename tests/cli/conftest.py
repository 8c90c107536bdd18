from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from expr_pca.cli import main


@pytest.fixture
def run(capsys, caplog, tmp_path, monkeypatch):
    """Run a command line in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        caplog.clear()
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *more])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err, log=caplog.text)

    return run


@pytest.fixture
def study(tmp_path):
    """log.tsv, counts.tsv and a shuffled sheet.csv: 24 samples, genes 0-39 up in KO, and a strong lane effect."""
    rng = np.random.default_rng(0)
    index = np.arange(24)
    sheet = pd.DataFrame(
        {
            "group": np.where(index % 2, "KO", "ctrl"),
            "lane": np.array([17, 40, 93])[index // 8],
            "kit": np.where(index // 2 % 2, "old", "new"),
            "same": np.where(index % 2, "x", "y"),
            "mouse": [f"m{i // 2}" for i in index],
        },
        index=pd.Index([f"s{i}" for i in index], name="sample"),
    )
    x = rng.normal(8, 1, (400, 1)) + rng.normal(0, 0.3, (400, 24)) + rng.normal(0, 0.4, (400, 3))[:, index // 8]
    x[:40] += 2 * (index % 2)
    table = pd.DataFrame(x, pd.Index([f"g{i}" for i in range(400)], name="gene"), sheet.index.rename(None))
    table.to_csv(tmp_path / "log.tsv", sep="\t")
    np.exp2(table).transform(rng.poisson).to_csv(tmp_path / "counts.tsv", sep="\t")
    sheet.sample(frac=1, random_state=0).to_csv(tmp_path / "sheet.csv")
    return SimpleNamespace(table=table, sheet=sheet)
