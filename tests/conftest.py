import os
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import settings

# Small tensors only lose time to threads.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).parents[1]
LONGEST_FILES = ("test_workflow.py", "test_faults.py", "test_slurm.py", "test_plugins.py")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that the workers end together."""
    ranks = {name: rank for rank, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_checkout(tmp_path_factory):
    """Results lie below the working directory, and no test may see those of the user's `make`."""
    with chdir(tmp_path_factory.mktemp("working-directory")):
        yield


@pytest.fixture(scope="session")
def repository():
    return REPOSITORY


@pytest.fixture(scope="session")
def third_party_data():
    folder = REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("third-party test data are not part of the project: ../shared/data is absent")
    return folder


@pytest.fixture
def wscrl(capsys, caplog, monkeypatch):
    """Runs the command in this process and returns (error message or None, stdout, warnings)."""
    from wscrl.cli.app import main

    def run(*arguments):
        caplog.clear()
        monkeypatch.setattr("sys.argv", ["wscrl", *map(str, arguments)])
        error = None
        try:
            main()
        except SystemExit as stop:
            error = stop.code or None
        return error, capsys.readouterr().out, caplog.text

    return run
