import os

# Before Ray is imported anywhere: no outward address, no usage reports, no upload under `uv run`.
os.environ |= {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "file:///dev/null",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
os.environ.pop("RAY_ADDRESS", None)

import sys

import pytest
from helpers import COSTS, patients, quick_search

from costopt.cli.main import main
from costopt.workers import local


def pytest_addoption(parser):
    parser.addoption("--spawn", action="store_true", help="start workers as on Windows and macOS")


def pytest_configure(config):
    if config.getoption("--spawn"):
        local.START_METHOD = "loky"


@pytest.fixture(scope="session")
def data():
    return patients(900)


@pytest.fixture(scope="session")
def result(data):
    return quick_search(*data, COSTS, n_trials=6)


@pytest.fixture
def cli(monkeypatch, capsysbinary, tmp_path):
    """Run the command line in this process and a scratch folder; return code, output, errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["costopt", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        captured = capsysbinary.readouterr()
        return ending.value.code or 0, captured.out.decode(), captured.err.decode()

    return run
