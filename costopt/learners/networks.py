"""scikit-learn's multilayer perceptrons, stored as plain arrays."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from costopt.decisions.rule import probabilities_of
from costopt.errors import library_refusals
from costopt.hints import Estimator
from costopt.learners.base import Fold, Predictor, Settings, against_first, inner_split
from costopt.learners.losses import focal_loss
from costopt.learners.shapley import OnTerms
from costopt.views.encoding import Encoder

OWN_PARAMETERS = frozenset({"width", "depth", "scaling", "random_state"})
_PATIENCE = 10
_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "logistic": lambda x: (np.tanh(x / 2) + 1) / 2,
    "identity": lambda x: x,
}


@dataclass(frozen=True)
class Network(OnTerms):
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: str

    def forward(self, terms: np.ndarray) -> np.ndarray:
        for weights, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            terms = _ACTIVATIONS[self.activation](terms @ weights + bias)
        return against_first(terms @ self.weights[-1] + self.biases[-1])


def fit_mlp(fold: Fold, settings: Settings) -> Network:
    model, encoder = _untrained(fold, settings, depth=1)
    with library_refusals():
        model.fit(encoder.transform(fold.train.X), fold.train.y, fold.train.weights)
    return _snapshot(model, encoder)


def fit_dnns(folds: Iterable[Fold], settings: Settings) -> list[Predictor]:
    """The first fit finds how many epochs its share of the time allows, and that holds for all.

    Otherwise the last, which is the one that ships, would get what little time was left.
    """
    now, fitted, epochs = time.monotonic(), list[Predictor](), None
    deadline = now + (settings.deadline - now) / (1.25 * max(len(settings.stopping_folds), 1))
    for fold in folds:
        network, reached = _fit_dnn(fold, settings, epochs, math.inf if fitted else deadline)
        epochs = epochs or reached
        fitted.append(network)
    return fitted


def _fit_dnn(
    fold: Fold, settings: Settings, epochs: int | None, deadline: float
) -> tuple[Network, int | None]:
    """Stop early on an inner split; scikit-learn's own would put a patient on both sides.

    Return also the number of epochs, if the deadline set it.
    """
    model, encoder = _untrained(fold, settings, depth=3)
    terms, y, weights = encoder.transform(fold.train.X), fold.train.y, fold.train.weights
    fitted, held = inner_split(y, fold.units, settings.seed)
    best, best_loss, best_epoch = None, np.inf, 0
    for epoch in range(epochs or model.max_iter):
        with library_refusals():
            model.partial_fit(terms[fitted], y[fitted], weights[fitted], range(fold.classes))
        network = _snapshot(model, encoder)
        loss = weights[held] @ focal_loss(
            probabilities_of(network.forward(terms[held])), y[held], 0
        )
        if loss < best_loss:
            best, best_loss, best_epoch = network, loss, epoch
        if epoch - best_epoch >= _PATIENCE:
            break
        if time.monotonic() > deadline:
            return best or network, epoch + 1
    return best or network, None


def _untrained(fold: Fold, settings: Settings, depth: int) -> tuple[Estimator, Encoder]:
    from sklearn.neural_network import MLPClassifier

    given = settings.parameters
    model = MLPClassifier(
        (given.get("width", 100),) * given.get("depth", depth),
        random_state=np.random.RandomState(given.get("random_state", settings.seed)),
        **{name: value for name, value in given.items() if name not in OWN_PARAMETERS},
    )
    return model, fold.encoder(given.get("scaling", "standard"))


def _snapshot(model: Estimator, encoder: Encoder) -> Network:
    weights, biases = ([a.copy() for a in layers] for layers in (model.coefs_, model.intercepts_))
    return Network(encoder, weights, biases, model.activation)
