"""Plot cost against time from the results that run.py has cached.

python benchmarks/plot.py docs/cost_against_time.png
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from protocol import SUITES
from run import CACHE

TITLES = {"rich": "17 raw tables", "small": "22 tidied tables, up to 3,000 rows"}


def files(folder, suite):
    splits = range(suite["splits"])
    return [folder / f"{name}-{split}.json" for name in suite["datasets"] for split in splits]


def means(folder, suite):
    records = pd.json_normalize([json.loads(path.read_text()) for path in files(folder, suite)])
    return records["fit_seconds"].mean(), records.filter(like="costs.").mean().min()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cache", type=Path, default=CACHE)
    args = parser.parse_args()
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, 2), TITLES.items(), strict=True):
        results, suite = args.cache / "results" / f"{name}-1", SUITES[name]
        # A budget that ran on some splits only is not comparable with the rest.
        whole = [f for f in results.glob("costopt *") if all(map(Path.exists, files(f, suite)))]
        ours = sorted(means(folder, suite) for folder in whole)
        axes.plot(*zip(*ours, strict=True), "o-", label="costopt")
        for peer, marker in zip(suite["peers"], "s^D", strict=False):
            for folder in results.glob(f"{peer}*"):
                axes.plot(*means(folder, suite), marker, label=peer)
        axes.set(xscale="log", title=title, xlabel="Seconds on one core", ylabel="Relative cost")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.set_xticks([tick for tick in (0.5, 2, 5, 15, 50, 150) if axes.viewLim.containsx(tick)])
        axes.legend(loc="upper center")
    figure.savefig(args.out, dpi=100)


if __name__ == "__main__":
    main()
