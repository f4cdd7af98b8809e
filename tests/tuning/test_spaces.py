import numpy as np
import optuna
import pytest
from helpers import LINEAR, quick_search
from imblearn.over_sampling import SMOTE
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import costopt
from costopt.learners.classifiers import CLASSIFIERS
from costopt.learners.resamplers import RESAMPLERS
from costopt.tuning.history import quiet_optuna
from costopt.tuning.sampler import Sampler
from costopt.tuning.space import as_space


def test_the_full_space_gives_every_entry_a_trial(data):
    trials = quick_search(data[0][:400], data[1][:400], space="full", n_trials=48, n_jobs=2).trials
    done = trials[trials["state"] == "COMPLETE"]
    assert set(done["classifier"]) == set(CLASSIFIERS)
    assert set(trials["resampler"]) == set(RESAMPLERS)
    assert len(set(done["resampler"])) >= len(RESAMPLERS) - 1
    assert done["metacost"].any() and done["screen"].max() > 0


def test_a_users_file_extends_a_preset(data, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'extends = "fast"\nclassifiers = ["lightgbm"]\n'
        "[classifier.lightgbm]\nnum_leaves = { low = 20, high = 22 }\nmax_depth = [3, 4]\n"
    )
    trials = quick_search(*data, space=path, n_trials=5).trials
    assert trials["num_leaves"].between(20, 22).all()
    assert trials["max_depth"].isin([3, 4]).all()
    assert (trials["n_estimators"] == 300).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('clasifiers = ["svc"]', "clasifiers. Did you mean 'classifiers'"),
        ('resamplers = ["smoot"]', "resamplers names 'smoot'.*'smote'"),
        (
            "[classifier.lightgbm]\nnum_leafs = 3",
            "classifier.lightgbm.num_leafs. Did you mean 'num_lea",
        ),
        ("[classifier.svm]\nC = 3", "classifier.svm. Did you mean 'svc'"),
        ("[classifier.svc]\nC = { lo = 1, high = 2 }", r"classifier.svc.C.lo. Did you mean 'low'"),
        ("[classifier.svc]\nC = { low = 0, high = 2, log = true }", "svc.C has log = true"),
        ("[training]\nbalance = [2]", "training.balance holds 2"),
        ('extends = "mine.toml"', "extends itself"),
        ("classifiers = [", "not valid TOML"),
    ],
)
def test_a_mistake_is_reported_by_key(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(costopt.CostoptError, match=message):
        as_space(tmp_path / "mine.toml")


def test_a_users_own_learners_are_searched_and_load_only_when_trusted(data, tmp_path):
    space = LINEAR.with_classifier(
        "knn", KNeighborsClassifier(), n_neighbors={"low": 10, "high": 40}
    )
    result = quick_search(
        *data, space=space.with_resampler("mine", SMOTE(k_neighbors=2)), n_trials=4
    )
    assert (result.trials["state"] == "COMPLETE").all()
    assert "mine" in set(result.trials["resampler"])
    model = result.select(trial=result.trials.index[result.trials["classifier"] == "knn"][0])
    model.save(tmp_path / "knn.costopt")
    with pytest.raises(costopt.CostoptError, match=r"does not trust.*KDTree") as refusal:
        costopt.load(tmp_path / "knn.costopt")
    trusted = str(refusal.value).split("'")[1::2]
    assert (
        costopt.load(tmp_path / "knn.costopt", trusted).predict(data[0]) == model.predict(data[0])
    ).all()


def test_a_learner_that_cannot_be_saved_is_refused_before_training(data):
    pipeline = make_pipeline(FunctionTransformer(lambda X: X), DecisionTreeClassifier())
    with pytest.raises(costopt.CostoptError, match="cannot be saved"):
        quick_search(*data, space=LINEAR.with_classifier("mine", pipeline))


def test_quadratic_methods_are_not_proposed_on_large_data():
    import optuna
    from helpers import COSTS, patients, prepare

    from costopt.tuning.proposals import Proposer

    with quiet_optuna():
        problem = prepare(*patients(100_000), COSTS)[0]
        proposer = Proposer(as_space("full"), problem, optuna.create_study(), 0)
    candidates = [proposer.propose(20, needed=False)[1] for _ in range(80)]
    assert not {"condensed_nn", "svm_smote", "smote_enn"} & {c.resampler for c in candidates}
    assert "svc" not in {c.classifier for c in candidates}


def test_the_sampler_finds_a_good_setting_sooner_than_random_draws():
    def best(sampler):
        def loss(trial):
            if isinstance(sampler, Sampler):
                sampler.follow(study.trials[:-1])
            poor = sum(trial.suggest_categorical(name, range(5)) > 0 for name in "abc")
            return poor + sum((trial.suggest_float(name, 0, 1) - 0.3) ** 2 for name in "wxyz")

        with quiet_optuna():
            study = optuna.create_study(sampler=sampler)
            study.enqueue_trial(dict.fromkeys("abc", 0) | dict.fromkeys("wxyz", 0.5))
            study.optimize(loss, 30)
        return study.best_value

    plain = [best(optuna.samplers.RandomSampler(seed=n)) for n in range(4)]
    assert np.mean([best(Sampler(n, learns=True)) for n in range(4)]) < 0.6 * np.mean(plain)
