"""A methods section that is true of this run, and where a paper's checklist is answered."""

from collections.abc import Collection

from costopt.errors import listing
from costopt.reports import phrases
from costopt.reports.facts import Facts
from costopt.reports.phrases import count

EQUATION = (
    "The probability is 1 / (1 + exp(-s)), where s is the intercept plus one amount for each "
    "column: its 'per unit' coefficient times the value, or the straight line between its two "
    "nearest 'at' values (flat beyond the ends), or the coefficient of its level. A missing value "
    "takes the 'missing' line and an unseen level the 'other' line. Dates count in days since "
    "1970. Weekdays run from 0 for Monday, and a season is the sine or cosine of 2 pi times the "
    "days over 365.2425. Levels of fewer than five people are withheld. With more classes, s is "
    "each class's log-odds against the first."
)
RIVALS = (
    "Differences are this model's figure less the rival's, from a paired bootstrap. A rival's raw "
    "score was calibrated on other folds of these rows and cut by the same costs; a 0/1 rule was "
    "taken as it is."
)
_VIEWS = {
    "levels": "event rates and counts of categories and their combinations, cross-fitted so that "
    "no row saw its own label",
    "arithmetic": "ratios, differences and products of quantities, times between dates, and "
    "quantities relative to the median of their category",
    "words": "TF-IDF weights of the words in free text",
}
_AUTHOR = "For the author"
# Each item's topic, the sections that inform it, and whether the author must add to them.
_ITEMS = [
    ("A title that names the task, the population and the outcome", "", True),
    ("The abstract", "What to do", True),
    ("The setting, the intended use, and known inequalities", "", True),
    ("The aims", "", True),
    ("Where the data came from, and when", "", True),
    ("Who was eligible, where, and how they were treated", "Who was studied", True),
    ("Cleaning and checking the data", "Methods", True),
    ("How the outcome was defined and assessed", "", True),
    ("How predictors were chosen and measured", "Who was studied", True),
    ("Why the sample is large enough", "Who was studied", False),
    ("The handling of missing values", "Methods", False),
    ("How the model was built, validated and judged", "Methods", False),
    ("The handling of class imbalance", "How the model was built|Methods", False),
    ("What was done about fairness", "Subgroups", True),
    ("What the model puts out, and its thresholds", "What to do", False),
    ("How evaluation data differs from training data", "How these rows differ", True),
    ("Ethical approval", "", True),
    ("Funding, interests, protocol, registration, data and code", "", True),
    ("The involvement of patients and the public", "", True),
    ("The flow and the characteristics of participants", "Who was studied", False),
    ("The numbers of people and events in each analysis", "Who was studied", False),
    ("The full model, so that others can use it", "What the model uses", True),
    (
        "Performance, with intervals, overall and by group",
        "Performance|Subgroups|Costs and metrics",
        False,
    ),
    ("Any updating of the model", "", True),
    ("What the results mean", "", True),
    ("Limitations", "What to do|Further cautions", True),
    ("Use in care, poor input, and next steps", "", True),
]


def checklist(present: Collection[str]) -> list[list[str]]:
    rows = []
    for item, (topic, titles, is_authors) in enumerate(_ITEMS, 1):
        places = "; ".join(title for title in titles.split("|") if title in present)
        where = (
            _AUTHOR
            if not places
            else f"{places}; the rest is the author's"
            if is_authors
            else places
        )
        rows.append([str(item), topic, where])
    return rows


def paragraphs(facts: Facts) -> list[str]:
    data = facts["data"]
    units = "groups" if data["groups"] else "rows"
    is_external, is_search = "external" in facts, "search" in facts
    action = (
        "evaluated a fixed model"
        if is_external
        else "developed a cost-sensitive classifier"
        if is_search
        else "calibrated an existing score"
    )
    study = [
        f"We {action} on {data['rows']:,} rows with {count(data['columns'], 'predictor')} and "
        f"{count(data['events'], 'event')} ({listing(data['event_labels'])}).",
        phrases.costs_in_words(facts),
        "Rows carried sample weights." if data["weighted"] else "",
        f"Figures were adjusted to an event rate of {data['prevalence']:g}."
        if data["prevalence"]
        else "",
    ]
    if is_external:
        building = ["Nothing was refitted, and each column was read as in training."]
    else:
        building = (
            _search(facts)
            if is_search
            else [
                "The score was mapped to a probability by a logistic regression on increasing "
                "transformations of it, which keeps its order. Performance was estimated with "
                "that map "
                "refitted without the rows being scored."
            ]
        )
    versions = (
        facts["external"]["versions"]
        if is_external
        else facts["search"]["versions"]
        if is_search
        else {}
    )
    software = ", ".join(f"{name} {number}" for name, number in versions.items()) or "costopt"
    judging = [
        phrases.rule_in_words(facts),
        f"95% intervals come from a Bayesian bootstrap of {units}.",
        "" if is_external else "This is internal validation only.",
        f"Software: {software}.",
        f"Seed {facts['search']['seed']}; data fingerprint {data['fingerprint']}."
        if is_search
        else "",
    ]
    return [" ".join(filter(None, sentences)) for sentences in (study, building, judging)]


def _search(facts: Facts) -> list[str]:
    data, search, recipe = facts["data"], facts["search"], facts["recipe"]
    splits = f"{search['folds']}-fold cross-validation"
    if search["forward"]:
        splits = f"validation on {search['folds']} successive periods, each after its training rows"
    if data["groups"]:
        found = {None: "", "": " of near-identical rows"}.get(
            data["grouped_by"], f" by {data['grouped_by']!r}"
        )
        splits += f", keeping each of {data['groups']:,} groups{found} on one side of every split"
    views = [
        _VIEWS[view] for view in dict.fromkeys(m.get("view") for m in recipe) if view in _VIEWS
    ]
    model = f"a blend of {len(recipe)} trials" if len(recipe) > 1 else "one trial"
    sampler = (
        "a fixed opening, then adaptive sampling"
        if search["sampler"] == "tpe"
        else "a fixed opening, then random sampling"
    )
    return [
        "Before training, the table was checked for identifiers, copied rows and columns that "
        "give the outcome away.",
        f"{sum(data['beyond_limits'].values()):,} values beyond a detection limit were set to "
        "that limit."
        if data["beyond_limits"]
        else "",
        f"An Optuna study ({sampler}; space {search['space']!r}) completed "
        f"{count(search['complete'], 'trial')} over features, resampling, class weighting, loss, "
        f"classifier and hyperparameters, under {splits}.",
        "No row was dropped for a missing predictor: trees gave such values their own branch, "
        "other "
        "learners the mean and a flag, and in a category they formed a level.",
        f"Derived features were {'; '.join(views)}." if views else "",
        f"The probability was constrained to be monotone in {listing(data['monotone'])}."
        if data["monotone"]
        else "",
        "Imputation, scaling, resampling and every choice of features were fitted on training "
        "folds only.",
        f"The final model is {model}, refitted on all rows and calibrated by a logistic "
        "regression on out-of-fold scores.",
        f"Performance was estimated on {search['reported_rows']:,} out-of-fold rows, with "
        "calibration "
        "and blending repeated without the fold being scored. Trials that the search picked were "
        "credited only with the gain, over the opening, that exceeded what picking gains by "
        "chance.",
    ]
