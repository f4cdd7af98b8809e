"""The examples, and the code blocks of the README and the docs, run as written."""

import inspect
import re
import runpy
import shlex
from functools import cached_property
from pathlib import Path
from types import FunctionType

import numpy as np
import pytest
from helpers import graded, patients

import costopt
from costopt.experiments.comparison import Comparison
from costopt.experiments.sufficiency import Stability
from costopt.models.explanation import Explanation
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


# Classes that only a call hands out, and members that only costopt's other packages use.
RETURNED = [Comparison, Stability, Explanation]
INTERNAL = {"Model": {"policy"}, "Report": {"written"}}
SPACE_MEMBERS = {"with_classifier", "with_resampler"}


def public_objects():
    for found in [*(getattr(costopt, name) for name in costopt.__all__), *RETURNED]:
        yield found.__name__, found
        for name, member in vars(found).items() if isinstance(found, type) else ():
            is_hidden = name.startswith("_") or name in INTERNAL.get(found.__name__, ())
            is_hidden |= found is costopt.Space and name not in SPACE_MEMBERS
            if not is_hidden and isinstance(member, FunctionType | property | cached_property):
                yield f"{found.__name__}.{name}", member


def test_every_public_name_is_in_the_reference_with_its_arguments_and_an_example():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    for name, found in public_objects():
        assert found.__doc__, name
        assert "." in name or re.search(rf"auto\w+:: [\w.]+\.{name}(\(\))?$", page, re.M), name
        if isinstance(found, FunctionType):
            described = set(re.findall(r"\w+", found.__doc__.partition("Args:")[2]))
            assert set(inspect.signature(found).parameters) - described <= {"self"}, name
            assert ">>>" in found.__doc__, name
