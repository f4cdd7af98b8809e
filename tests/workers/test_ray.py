"""Ray, on loopback only. Each scenario runs in a process of its own, with a private home."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import quick_search

import costopt
from costopt.workers import ray_cluster

SCENARIOS = Path(__file__).with_name("ray_scenarios.py")
pytestmark = pytest.mark.xdist_group("ray")


def run(scenario, home, *wrapper, recipe=True):
    path = os.pathsep.join([str(SCENARIOS.parents[1]), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"HOME": str(home), "PYTHONPATH": path}
    if recipe:
        # With this file in the home directory Ray skips its cloud metadata probes.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
    else:
        environment = {
            key: value for key, value in environment.items() if not key.startswith("RAY_")
        }
    command = [*wrapper, sys.executable, SCENARIOS, scenario]
    ran = subprocess.run(
        command, env=environment, cwd=home, capture_output=True, text=True, timeout=280
    )
    assert ran.returncode == 0 and ran.stdout.endswith("passed\n"), ran.stdout + ran.stderr


@pytest.mark.parametrize("scenario", ["two_nodes", "faults", "lost_head", "private", "unreachable"])
def test_scenario(tmp_path, scenario):
    run(scenario, tmp_path)


def can_isolate():
    tools = all(map(shutil.which, ("strace", "unshare", "ip")))
    return (
        tools and subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0
    )


@pytest.mark.skipif(
    not can_isolate(), reason="needs strace, and the right to make a network namespace"
)
def test_the_product_alone_keeps_ray_on_loopback(tmp_path):
    """The test's own safeguards are off here, so it runs where there is no network to reach."""
    isolate = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,bind,sendto",
        "-o",
        tmp_path / "trace",
    ]
    run("traced", tmp_path, *isolate, *trace, recipe=False)
    calls = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in calls


def test_without_the_extra_the_error_names_the_command(data, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(costopt.CostoptError, match=r'pip install "costopt\[ray\]"'):
        quick_search(*data, ray="local", run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_ray_client_addresses_are_refused_by_name(data):
    with pytest.raises(costopt.CostoptError, match="Ray Client"):
        quick_search(*data, ray="ray://127.0.0.1:10001")


def test_a_private_ray_of_another_release_is_never_started(data, monkeypatch):
    monkeypatch.setattr(ray_cluster, "version", lambda name: "2.70.0")
    monkeypatch.setattr(ray_cluster, "_start_private", pytest.fail)
    with pytest.raises(costopt.CostoptError, match=r"Ray 2\.70\.0, so nothing was started"):
        quick_search(*data, ray="local")
