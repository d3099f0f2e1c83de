"""The two recipes behind one face: prepare once for a dataset, then fit on any set of its plants."""

from dataclasses import dataclass

from torch import Tensor

from chamberctl.models.errors import ChamberError
from chamberctl.tools.train.accession.backbone import load_backbone
from chamberctl.tools.train.accession.evidence import Evidence
from chamberctl.tools.train.accession.layers import Standardise
from chamberctl.tools.train.accession.loop import Run
from chamberctl.tools.train.accession.paper_cnn import PaperCnn, Trunk
from chamberctl.tools.train.accession.paper_lstm import PaperLstm
from chamberctl.tools.train.accession.pooled import PooledCnn
from chamberctl.tools.train.accession.series import Indices, Series
from chamberctl.tools.train.accession.settings import Settings


@dataclass(frozen=True)
class Classifier:
    encoder: PooledCnn | PaperCnn
    head: Evidence | PaperLstm
    features: Tensor
    """variants x frames x features, of the whole dataset. Variant 0 is the picture as it is."""


class DefaultRecipe:
    def __init__(self, settings: Settings, series: Series, run: Run) -> None:
        self._series = series
        self._encoder = PooledCnn(load_backbone(settings.backbone, settings.weights))
        self._features = self._encoder.features(series.views["plant"], run)

    def fit(self, plants: Indices) -> Classifier:
        return Classifier(self._encoder, Evidence(self._features, self._series, plants), self._features)


class PaperRecipe:
    def __init__(self, settings: Settings, series: Series, run: Run) -> None:
        self.settings, self._series = settings, series
        self._backbone = load_backbone(settings.backbone, settings.weights)
        if settings.frozen_stages >= (stages := len(self._backbone.stages)):
            raise ChamberError(f"{settings.backbone} has {stages} stages. Freeze fewer than that.")
        self._trunk = Trunk(self._backbone, settings.frozen_stages)
        self._trunk.prepare(series, run)

    def fit(self, plants: Indices, run: Run) -> Classifier:
        series, settings = self._series, self.settings
        cnn = PaperCnn(self._backbone, self._trunk, series, plants, settings.cnn_epochs, run)
        features = cnn.features(series, plants, run)
        standardise = Standardise(features[0, series.frames(plants)])
        return Classifier(
            cnn, PaperLstm(features, standardise, series, plants, settings.lstm_epochs, run), features
        )
