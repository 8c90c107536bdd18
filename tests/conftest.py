import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public files that belong to other people and are not part of the project."""
    folder = os.environ.get("EXPR_PCA_TEST_DATA")
    if not folder:
        pytest.skip("EXPR_PCA_TEST_DATA does not name a folder of real data files")
    return Path(folder)


@pytest.fixture(scope="session")
def real_studies(real_data):
    """The folder of whole public studies, beside that of the files."""
    folder = real_data.parent / "studies"
    if not folder.is_dir():
        pytest.skip("There is no folder of real studies beside EXPR_PCA_TEST_DATA")
    return folder
