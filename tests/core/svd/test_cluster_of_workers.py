import logging
import os

import numpy as np
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import expr_pca as ep
from tests.support.pca import STORAGE, factors, plain_pca, study


def test_a_pca_survives_the_death_of_a_worker(tmp_path):
    x, log = factors(240, 300), tmp_path / "reads"
    log.mkdir()

    def read(block):
        """The twelfth read, in the middle of the iteration, ends its worker process."""
        for number in range(1000):
            try:
                with (log / str(number)).open("x") as entry:
                    entry.write(str(os.getpid()))
                break
            except FileExistsError:
                continue
        if number == 11:
            os._exit(1)
        return block

    adata = study(STORAGE["dask by samples"](x).map_blocks(read, meta=np.empty((0, 0))))
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path,
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster):
        ep.tl.pca(adata, 3, solver="krylov")
    readers = [int((log / str(number)).read_text()) for number in range(len(list(log.iterdir())))]
    assert len(readers) > 15
    assert readers[11] not in readers[12:]
    assert os.getpid() not in readers
    assert_allclose(adata.obsm["X_pca"], plain_pca(x, 3)[0], atol=1e-5)
