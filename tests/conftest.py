import os
import shutil
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tool():
    """`tool("mlir-opt-22")` is its path. Where it is missing the test skips, or fails in CI."""

    def find(name):
        path = shutil.which(name) or shutil.which(name, path=os.path.dirname(sys.executable))
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
        return path

    return find
