"""The rows of Table 2 in Taghavi Namin et al. 2018 that the CNN-LSTM is compared with."""

import itertools

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor, nn
from torch.nn import functional

from chamberctl.pipeline.trait_registry import FOURIER_LENGTH
from chamberctl.tools.train.accession.layers import Standardise
from chamberctl.tools.train.accession.loading import PAPER_TRAITS, Dataset
from chamberctl.tools.train.accession.partition import folds
from chamberctl.tools.train.accession.series import Indices, Series

BALANCED = (len(PAPER_TRAITS) / FOURIER_LENGTH) ** 0.5
"""The weight at which the 1024 Fourier values together count as much as the other features."""
FOURIER_WEIGHTS = (0.0, BALANCED)
SVM_COSTS = (1.0, 10.0, 100.0)
SVM_FOLDS = 3
CRF_DECAY = 0.01
CRF_STEPS = 60


def hand_crafted(
    series: Series, plants: Indices, fourier_weight: float = BALANCED
) -> tuple[Tensor, Standardise]:
    """The features of every frame, a missing one set to its median, and how to scale them."""
    features, frames = torch.from_numpy(series.hand_crafted), series.frames(plants)
    features = torch.where(features.isnan(), features[frames].nanmedian(0).values, features).nan_to_num()
    standardise = Standardise(features[frames])
    standardise.sd[-FOURIER_LENGTH:] /= fourier_weight
    return features, standardise


def svm(dataset: Dataset, plants: Indices, seed: int) -> Indices:
    """A class for every frame, by an RBF kernel. The paper gives no settings, so inner folds choose them."""
    series, labels = dataset.series, dataset.series.frame_labels

    def kernel(weight: float) -> Tensor:
        features, standardise = hand_crafted(series, plants, weight)
        rows = standardise(features)
        likeness: Tensor = (
            -torch.cdist(rows, rows).square() / rows[series.frames(plants)].var(0).sum()
        ).exp()
        return likeness

    def guess(weight: float, cost: float, training: Indices, frames: Indices) -> Indices:
        known, gram = series.frames(training), kernels[weight]
        if len(set(labels[known])) == 1:
            return np.full(len(frames), labels[known[0]])
        fitted = SVC(C=cost, kernel="precomputed", class_weight="balanced").fit(
            gram[np.ix_(known, known)], labels[known]
        )
        guesses: Indices = fitted.predict(gram[np.ix_(frames, known)])
        return guesses

    def hits(choice: tuple[float, float]) -> int:
        return sum(int((guess(*choice, rest, frames) == labels[frames]).sum()) for rest, frames in inner)

    kernels = {weight: kernel(weight).numpy() for weight in FOURIER_WEIGHTS}
    inner = [(rest, series.frames(out)) for rest, out in folds(dataset.plants, plants, SVM_FOLDS, seed)]
    best = max(itertools.product(FOURIER_WEIGHTS, SVM_COSTS), key=hits)
    return guess(*best, plants, np.arange(len(labels)))


class Crf(nn.Module):
    """A linear-chain conditional random field (Lafferty et al. 2001) with a class for each day."""

    def __init__(self, features: Tensor, series: Series, plants: Indices) -> None:
        super().__init__()
        classes, sequences = len(series.classes), series.sequences(plants)
        self.state_size = classes + 1
        self.standardise = Standardise(features[series.frames(plants)])
        self.weights = nn.Parameter(torch.zeros(features.shape[1], classes))
        self.offsets = nn.Parameter(torch.zeros(classes))
        self.transitions = nn.Parameter(torch.zeros(classes, classes))
        rows, present = self.standardise(features[sequences]), torch.from_numpy(sequences >= 0)
        truth = functional.one_hot(torch.from_numpy(series.labels[plants]), classes).float()
        optimiser = torch.optim.LBFGS(self.parameters(), max_iter=CRF_STEPS, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            unary = rows @ self.weights + self.offsets
            paths = unary[:, 0]
            for day in range(1, unary.shape[1]):
                paths = torch.where(present[:, day, None], unary[:, day] + self._carried(paths), paths)
            stays = (present.sum(1, keepdim=True) - 1) * self.transitions.diagonal()
            true_path = (((unary * present[..., None]).sum(1) + stays) * truth).sum(1)
            value: Tensor = (paths.logsumexp(1) - true_path).mean() + CRF_DECAY * self.weights.square().sum()
            value.backward()
            return value

        optimiser.step(loss)

    def _carried(self, paths: Tensor) -> Tensor:
        return (paths[:, :, None] + self.transitions).logsumexp(1)

    def forward(self, features: Tensor, age: Tensor, gap: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One step of the forward algorithm: today's marginal, given the days so far."""
        begun, paths = state[:, :1], state[:, 1:]
        paths = self.standardise(features) @ self.weights + self.offsets + begun * self._carried(paths)
        return paths, torch.cat([torch.ones_like(begun), paths.log_softmax(1)], 1)
