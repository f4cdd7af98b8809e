"""Which files belong to a run folder. Any command can ask, without importing the search."""

import json
from pathlib import Path

RUN_FORMAT = "costopt run"
RESULT_NAMES = ("model.costopt", "report.html", "front.csv", "predictions.csv", "summary.json")
_NAMES = {"run.json", "progress.json", "journal.log", "problem.zip", "driver.lock", "pool"}
_NAMES |= {"trials.csv", *RESULT_NAMES}


def is_run_folder(path: Path) -> bool:
    try:
        return bool(json.loads((path / "run.json").read_bytes())["format"] == RUN_FORMAT)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def is_run_file(path: Path) -> bool:
    path = path.parent if path.parent.name == "pool" and is_run_folder(path.parents[1]) else path
    return path.name.lower() in _NAMES and is_run_folder(path.parent)
