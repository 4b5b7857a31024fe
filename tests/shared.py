"""Other people's data, read in place from beside the checkout: Microsoft's, and the timings of real workflows."""

import os
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
AZURE = SHARED / "azure"


def unavailable(reason):
    """Skip for want of something outside the project. CI has everything, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


@contextmanager
def where_available():
    """Around one check that needs Microsoft's data. Without it the rest of the test runs, and a warning says so."""
    try:
        yield
    except pytest.skip.Exception as skipped:
        warnings.warn(f"A check was left out. {skipped.msg}", stacklevel=1)


def azure_data(relative_path):
    path = AZURE / relative_path
    if not path.exists():
        unavailable(f"Microsoft's data is not at ../shared/azure/{relative_path}")
    return path


def workload_data(relative_path):
    path = SHARED / "workloads" / relative_path
    if not path.exists():
        unavailable(f"The timings of real workflows are not at ../shared/workloads/{relative_path}")
    return path
