"""Scenarios that test_ray.py runs, each in a fresh process."""

import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest
from helpers import LINEAR, Troubled, patients, quick_search

import costopt
from costopt.workers import ray_workers

DATA = patients(400)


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


def two_nodes():
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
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

        space = costopt.Space("fast", classifiers=[], resamplers=["none"])
        space = space.with_classifier("slow", Troubled("slow", str(witness)))
        with ThreadPoolExecutor(1) as pool:
            search = pool.submit(
                quick_search, *DATA, space=space, n_trials=30, ray="auto", n_jobs=-1
            )
            while not witness.read_text() and not search.done():
                time.sleep(0.1)
            second = cluster.add_node(**node)
            while second.node_id not in witness.read_text() and not search.done():
                time.sleep(0.05)
            assert not search.done()
            cluster.remove_node(second, allow_graceful=False)
            trials = search.result().trials
        assert len(set(witness.read_text().split())) == 2
        assert trials["state"].tolist() == ["COMPLETE"] * 30
        assert ray.is_initialized()

        older = ray_workers._versions() | {"lightgbm": "0.1"}
        with (
            patch.object(ray_workers, "_versions", lambda: older),
            pytest.raises(
                costopt.CostoptError, match=r"lightgbm is .* there and 0\.1 on the driver"
            ),
        ):
            quick_search(*DATA, ray="auto")

        others_job = ray.remote(num_cpus=1)(type("Holder", (), {"ready": lambda self: 1})).remote()
        ray.get(others_job.ready.remote())
        with (
            patch.object(ray_workers, "_START_SECONDS", 1),
            pytest.raises(costopt.CostoptError, match="No CPU of the Ray cluster came free"),
        ):
            quick_search(*DATA, ray="auto", time_budget=1)
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print("passed")
