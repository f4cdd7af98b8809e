"""The examples, and the code blocks of the README and the docs, run as written."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import graded, patients

from costopt.tuning import budget

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def short_searches(monkeypatch, tmp_path):
    """Every budget becomes a few trials, so that an overnight example ends."""
    read = budget.Budget.read

    def capped(time_budget, n_trials, trial_timeout):
        return read(time_budget, min(n_trials or 5, 16), trial_timeout)

    monkeypatch.setattr(budget.Budget, "read", capped)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name
)
def test_example(path, capsys):
    runpy.run_path(str(path))
    assert len(capsys.readouterr().out) > 200


def readers_files():
    """Return the names that the docs assume, and write the files that they mention."""
    tables = []
    for name, seed in (("patients.csv", 0), ("new.csv", 1)):
        X, y = patients(900, seed)
        X["amount"] = np.random.default_rng(seed).lognormal(2, 1, 900).round(2)
        X.assign(
            Status=y.map({"yes": "Dead", "no": "Alive"}), patient=X.index // 2 if seed else 0
        ).to_csv(name, index=False)
        tables += [X, y]
    names = dict(zip(("X", "y", "X_new", "y_new"), tables, strict=True))
    return names | {"patient_ids": np.arange(900) // 2, "grades": graded(900)[1]}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page, cli):
    text, names = page.read_text(encoding="utf-8"), readers_files()
    for language, code in re.findall(r"^```(python|sh|toml)\n(.*?)^```", text, re.S | re.M):
        if language == "toml":
            Path("mine.toml").write_text(code)
        elif language == "python":
            exec(code, names)
        for line in code.replace("\\\n", " ").splitlines() if language == "sh" else ():
            # Clusters have tests of their own.
            if line.startswith("costopt ") and "--ray" not in line:
                status, _, error = cli(*shlex.split(line, comments=True)[1:])
                assert status == 0, f"{line}\n{error}"
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link
