"""A user's own classifier, which is the only thing that is stored as a library's object."""

from collections.abc import Collection

from costopt.errors import InputError, listing
from costopt.hints import Estimator

Trusted = Collection[str | type]
# What common classifiers need beyond the types that skops trusts by itself.
_ALLOWED = {
    "collections.OrderedDict",
    "imblearn.ensemble._bagging.BalancedBaggingClassifier",
    "imblearn.ensemble._easy_ensemble.EasyEnsembleClassifier",
    "imblearn.ensemble._forest.BalancedRandomForestClassifier",
    "imblearn.ensemble._weight_boosting.RUSBoostClassifier",
    "imblearn.pipeline.Pipeline",
    "imblearn.under_sampling._prototype_selection._random_under_sampler.RandomUnderSampler",
    "sklearn.tree._tree.Tree",
}


def load_estimator(data: bytes, trusted: Trusted | None) -> Estimator:
    import skops.io

    needed = skops.io.get_untrusted_types(data=data)
    if trusted is not None:
        trusted = [trusted] if isinstance(trusted, str | type) else trusted
        named = {t if isinstance(t, str) else f"{t.__module__}.{t.__name__}" for t in trusted}
        if unknown := sorted(set(needed) - named - _ALLOWED):
            raise InputError(
                f"This file holds types that costopt does not trust by default: "
                f"{listing(unknown, 20)}. If you trust its author, "
                "name them in trusted= (--trusted)."
            )
    try:
        return skops.io.loads(data, trusted=needed)
    except (ImportError, AttributeError) as error:
        raise InputError(f"A type in this file cannot be imported ({error}). Install it.") from None
