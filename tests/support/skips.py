"""A test may skip when something is not installed, except in CI, where a skip is a failure."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.environment import ROOT


def program(name, *, install):
    """The path of a program; skips the test with one line if there is none."""
    # Debian puts servers in /usr/sbin, which is not on an ordinary user's path.
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return found or pytest.skip(f"{name} was not found; install {install}")


def shared_data(name):
    """The path of a data set that is not part of the repository; skips the test if there is none."""
    path = Path(os.environ.get("TEST_DATA_DIR") or ROOT.parent / "shared" / "data") / name
    if not path.exists():
        pytest.skip(f"{name} was not found; set TEST_DATA_DIR to the folder that holds it")
    return path


@pytest.fixture(name="shared_data", scope="session")
def shared_data_fixture():
    return shared_data


def _fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip when CI=true. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
