"""The files that show a result."""

from pathlib import Path

from costopt.files.output import PRIVATE, write_json, write_table
from costopt.models.result import Result


def write_result(folder: Path, result: Result, is_final: bool = True) -> None:
    result.best.save(folder / "model.costopt")
    write_table(folder / "front.csv", result.front, index=True)
    write_json(folder / "summary.json", result.summary())
    if is_final:
        rows = result.predictions
        write_table(
            folder / "predictions.csv",
            rows if rows.index.nlevels > 1 else rows.rename_axis("row"),
            index=True,
            mode=PRIVATE,
        )
        result.report(folder / "report.html")
