"""Finding out before any training whether a learner will take a parameter's value."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name

import numpy as np

from costopt.errors import Unworkable, library_refusals
from costopt.hints import Estimator, Parameters, Scalar
from costopt.learners.boosting import OWN_PARAMETERS, lightgbm_basics

Check = Callable[[str, Scalar], None]
# What shapes LightGBM's trees. The rest of its parameters are costopt's to set, name features by
# their place in a matrix that users never see, or concern its command line.
_LIGHTGBM = """
    boosting data_sample_strategy num_iterations learning_rate num_leaves seed max_depth
    min_data_in_leaf min_sum_hessian_in_leaf bagging_fraction pos_bagging_fraction bagging_freq
    neg_bagging_fraction bagging_seed feature_fraction feature_fraction_bynode feature_fraction_seed
    extra_trees extra_seed early_stopping_round max_delta_step lambda_l1 lambda_l2 linear_lambda
    min_gain_to_split drop_rate max_drop skip_drop xgboost_dart_mode uniform_drop drop_seed top_rate
    other_rate min_data_per_group max_cat_threshold cat_l2 cat_smooth max_cat_to_onehot path_smooth
    cegb_tradeoff cegb_penalty_split use_quantized_grad num_grad_quant_bins stochastic_rounding
    quant_train_renew_leaf max_bin min_data_in_bin bin_construct_sample_cnt data_random_seed
    use_missing zero_as_missing enable_bundle verbosity
""".split()  # noqa: SIM905
_XGBOOST = """
    max_depth max_leaves max_bin grow_policy learning_rate tree_method gamma min_child_weight
    max_delta_step subsample sampling_method colsample_bytree colsample_bylevel colsample_bynode
    reg_alpha reg_lambda num_parallel_tree random_state verbosity
""".split()  # noqa: SIM905
_OWN_NAMES = {"num_iterations": "n_estimators", "early_stopping_round": "patience"}
_OWN_CHOICES = {
    "categories": ("one_hot", "native"),
    "boost_from": ("prior", "spline"),
    "scaling": ("standard", "rank"),
}
_OWN_FLOORS = {"n_estimators": 1, "patience": 0, "width": 1, "depth": 1, "C": 1e-12, "bend": 0.0}


@cache
def lightgbm_names() -> dict[str, str]:
    """Return the name that a space uses for each name that LightGBM accepts."""
    # LightGBM publishes its aliases nowhere else.
    from lightgbm.basic import _ConfigAliases

    names = {a: _OWN_NAMES.get(name, name) for name in _LIGHTGBM for a in _ConfigAliases.get(name)}
    return names | {name: name for name in OWN_PARAMETERS}


def xgboost_names() -> set[str]:
    return {*_XGBOOST, *OWN_PARAMETERS}


def check_own(name: str, value: Scalar) -> None:
    """Check one of the parameters that costopt reads itself."""
    if name in _OWN_CHOICES and value not in _OWN_CHOICES[name]:
        raise Unworkable(f"choose from {_OWN_CHOICES[name]}")
    floor = _OWN_FLOORS.get(name)
    if floor is not None and not (isinstance(value, int | type(floor)) and value >= floor):
        raise Unworkable(f"give a {'whole ' * isinstance(floor, int)}number from {floor:g}")


def _toy() -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).normal(size=(200, 4))
    return X, X[:, 0] > 0


def check_lightgbm(name: str, value: Scalar) -> None:
    import lightgbm

    if name in OWN_PARAMETERS:
        return check_own(name, value)
    with library_refusals():
        lightgbm.train(
            lightgbm_basics(1) | {"bagging_freq": int("bagging" in name), name: value},
            lightgbm.Dataset(*_toy()),
            1,
        )


def check_xgboost(name: str, value: Scalar) -> None:
    import xgboost

    if name in OWN_PARAMETERS:
        return check_own(name, value)
    parameters: Parameters = {"nthread": 1, name: value}
    with library_refusals():
        xgboost.train(parameters, xgboost.DMatrix(*_toy(), nthread=1), 1)


def check_estimator(template: Estimator | str, name: str, value: Scalar) -> None:
    """Ask a scikit-learn estimator, or the one at a path, what its `fit` would say first."""
    from sklearn.base import clone

    estimator = resolve_name(template)() if isinstance(template, str) else clone(template)
    if name not in estimator.get_params():
        return check_own(name, value)
    estimator.set_params(**{name: value})
    owner = estimator.get_params().get(name.rpartition("__")[0], estimator)
    # scikit-learn's developer interface for this has no public name.
    if hasattr(owner, "_parameter_constraints"):
        with library_refusals():
            owner._validate_params()
