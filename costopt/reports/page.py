"""The HTML report: the sections, rendered."""

import base64
import io
import warnings

import jinja2

from costopt.reports.blocks import Source
from costopt.reports.facts import Facts
from costopt.reports.plots import draw
from costopt.reports.sections import sections

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("costopt.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_CONTROL_COLUMNS = ["sensitivity", "specificity", "expected_cost", "threshold", "cost_multiplier"]


def render(facts: Facts, table: Source) -> str:
    def picture(kind: str) -> str:
        """Return SVG for an img element, where nothing in it can run."""
        image = io.BytesIO()
        # A label in a script that the font lacks is no reason to alarm anyone.
        with warnings.catch_warnings(action="ignore"):
            draw(kind, table).savefig(image, format="svg", metadata={"Date": None})
        return base64.b64encode(image.getvalue()).decode()

    front = table("front")
    assert front is not None
    points = front[_CONTROL_COLUMNS].astype(object)
    control = {
        "points": points.where(points.notna(), None).to_dict("records"),
        "recommended": int(front["recommended"].argmax()),
        "prevalence": facts["performance"]["prevalence"]["estimate"],
        "baselines": facts["baselines"],
    }
    page = _TEMPLATES.get_template("report.html")
    return page.render(facts, sections=sections(facts, table), control=control, picture=picture)
