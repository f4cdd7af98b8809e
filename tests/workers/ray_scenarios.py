"""Scenarios that test_ray.py runs, each in a fresh process."""

import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest
from helpers import LINEAR, Troubled, patients, quick_search

import costopt
from costopt.runs.folder import RunFolder
from costopt.workers import ray_workers
from costopt.workers.dispatch import Compute

DATA = patients(400)
NODE = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}}


def private():
    import ray

    space = LINEAR.with_classifier("crashes", Troubled("crash")).with_classifier(
        "hangs", Troubled("hang")
    )
    result = quick_search(*DATA, space=space, n_trials=3, ray="local", n_jobs=2, trial_timeout=5)
    assert result.summary()["search"]["failures"] == {"crash": 1, "timeout": 1}
    assert not ray.is_initialized()
    _, alive = psutil.wait_procs(psutil.Process().children(recursive=True), timeout=20)
    assert not alive


def traced():
    # Imported first, as a user may have done, so that Ray has already read its switches.
    import ray  # noqa: F401

    assert len(quick_search(*DATA).trials) == len(quick_search(*DATA, ray="local").trials) == 2


def unreachable():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(costopt.CostoptError, match="Cannot reach"):
            quick_search(*DATA, ray=f"127.0.0.1:{unused.getsockname()[1]}")


@contextmanager
def cluster_of(head_cpus):
    import ray
    from ray.cluster_utils import Cluster

    head = NODE | {"num_cpus": head_cpus, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def two_nodes():
    import ray
    from ray.autoscaler.v2.sdk import get_cluster_status

    with cluster_of(head_cpus=1) as cluster:
        assert cluster.address.startswith("127.0.0.1:")
        remote, local = (
            quick_search(*DATA, n_trials=4, ray=cluster.address),
            quick_search(*DATA, n_trials=4),
        )
        assert remote.trials["objective"].tolist() == local.trials["objective"].tolist()
        assert remote.front.equals(local.front) and not ray.is_initialized()

        ray.init(address=cluster.address)
        witness = Path("nodes.txt").absolute()
        witness.touch()

        def waiting():
            return get_cluster_status(cluster.address).resource_demands.ray_task_actor_demand

        space = costopt.Space("fast", classifiers=[], resamplers=["none"])
        space = space.with_classifier("slow", Troubled("slow", str(witness)))
        with ThreadPoolExecutor(1) as pool:
            search = pool.submit(
                quick_search, *DATA, space=space, n_trials=30, ray="auto", n_jobs=-1
            )
            # As an autoscaler does: a node is started only because tasks are seen to wait.
            while not (witness.read_text() and waiting()) and not search.done():
                time.sleep(0.1)
            second = cluster.add_node(**NODE)
            while second.node_id not in witness.read_text() and not search.done():
                time.sleep(0.05)
            assert not search.done()
            cluster.remove_node(second, allow_graceful=False)
            trials = search.result().trials
        assert len(set(witness.read_text().split())) == 2
        assert trials["state"].tolist() == ["COMPLETE"] * 30
        assert ray.is_initialized()

        for n_jobs, capacity in ((1, 1), (-1, 2)):
            with Compute(n_jobs, "auto", False).workers(abs) as workers:
                assert workers.capacity() == capacity

        older = ray_workers.trial_versions() | {"lightgbm": "0.1"}
        with (
            patch.object(ray_workers, "trial_versions", lambda: older),
            pytest.raises(
                costopt.CostoptError, match=r"lightgbm is .* there and 0\.1 on the driver"
            ),
        ):
            quick_search(*DATA, ray="auto")

        # With trials in hand, the same fault ends the search with those.
        quick_search(*DATA, run_dir="mismatch")
        with (
            patch.object(ray_workers, "trial_versions", lambda: older),
            pytest.warns(match="ended early.*lightgbm is"),
        ):
            ended = quick_search(*DATA, ray="auto", n_trials=4, run_dir="mismatch")
        assert ended.trials["objective"].count() == 2

        others_job = ray.remote(num_cpus=1)(type("Holder", (), {"ready": lambda self: 1})).remote()
        ray.get(others_job.ready.remote())
        with (
            patch.object(ray_workers, "_START_SECONDS", 1),
            pytest.raises(costopt.CostoptError, match="No CPU of the Ray cluster came free"),
        ):
            quick_search(*DATA, ray="auto", time_budget=1)


def lost_head():
    with cluster_of(head_cpus=1) as cluster, patch.object(ray_workers, "_SILENT_HEAD_SECONDS", 1):

        def lose_head(study, trial):
            if trial.number == 2:
                cluster.head_node.kill_gcs_server()

        options = {"space": LINEAR, "run_dir": "run", "n_trials": 10**4}
        with pytest.warns(match="head at .* no longer answers"):
            result = quick_search(*DATA, **options, ray=cluster.address, callbacks=[lose_head])
    done = result.trials.dropna(subset="objective")
    assert len(done) >= 3 and result.summary()["search"]["ended_by"] == "a fault of the cluster"
    resumed = quick_search(*DATA, **options | {"n_trials": len(done) + 1})
    assert resumed.trials["objective"].count() == len(done) + 1


def faults(seed="0"):
    """Kill workers, remove nodes and stop the driver at random moments, until the search ends."""
    random, (X, y), trials = np.random.default_rng(int(seed)), patients(3000), 40
    X.assign(ill=y).to_csv("data.csv", index=False)
    command = [sys.executable, "-m", "costopt", "search", "data.csv", "--target", "ill"]
    command += ["--cost-fn", "8", "--cost-fp", "1", "--space", "fast", "--n-trials", str(trials)]

    def finished():
        return {t.number: t.value for t in RunFolder("run").trials() if t.value is not None}

    def lose_a_busy_node():
        # A driver attaches to any node of its machine, so this one lives only while a driver runs.
        node = cluster.add_node(**NODE)
        while sum(name.startswith("ray::costopt") for _, name in ours()) < 2:
            assert driver.poll() is None
            time.sleep(0.05)
        cluster.remove_node(node, allow_graceful=False)

    def ours():
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                yield process, process.name()

    with cluster_of(head_cpus=1) as cluster:
        known, driver = {}, None
        for fault in [*random.permutation(["worker", "node", "kill", "interrupt"]), None]:
            driver = driver or psutil.Popen([*command, "--ray", cluster.address])
            while len(finished()) <= len(known) and driver.poll() is None:
                time.sleep(0.05)
            time.sleep(random.uniform(0, 0.3))
            assert known.items() <= finished().items() and driver.poll() is None, driver.returncode
            known = finished()
            if fault == "worker":
                victims = [
                    p for p, name in ours() if name.startswith(("ray::costopt", "ray::IDLE"))
                ]
                assert victims
                for victim in victims:
                    victim.kill()
            elif fault == "node":
                lose_a_busy_node()
            elif fault:
                driver.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGINT)
                driver.wait()
                driver, known = None, finished()
        assert driver.wait() == 0
    assert known.items() <= finished().items() and len(finished()) == trials
    calm, troubled = quick_search(X, y, n_trials=trials), costopt.load_run("run")

    def opening(result):
        return {t.user_attrs.get("opening") for t in result.study.trials if t.value is not None}

    assert opening(troubled) == opening(calm)
    new, truth = patients(20_000, seed=1)
    costs = [r.best.evaluate(new, truth)["estimate"]["relative_cost"] for r in (calm, troubled)]
    assert costs[1] == pytest.approx(costs[0], abs=0.01)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    print("passed")
