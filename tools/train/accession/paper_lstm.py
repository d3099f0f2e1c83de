"""The sequence model of Taghavi Namin et al. 2018: two LSTM layers of 256."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from chamberctl.tools.train.accession.layers import Standardise
from chamberctl.tools.train.accession.loop import Run
from chamberctl.tools.train.accession.series import Indices, Series

LAYERS = 2
WIDTH = 256
SGD: dict[str, Any] = {"lr": 0.01, "momentum": 0.9, "weight_decay": 0.005}


class PaperLstm(nn.Module):
    """The loss is taken on every day, so that any prefix of a sequence can be classified."""

    state_size = 2 * LAYERS * WIDTH

    def __init__(
        self,
        features: Tensor,
        standardise: Standardise,
        series: Series,
        plants: Indices,
        epochs: int,
        run: Run,
    ) -> None:
        """`features` is variants x frames x features; each variant of each sequence is one example."""
        super().__init__()
        torch.manual_seed(run.seed)
        self.standardise = standardise
        self.lstm = nn.LSTM(features.shape[2], WIDTH, LAYERS, batch_first=True)
        self.classifier = nn.Linear(WIDTH, len(series.classes))
        self.to(run.device)
        sequences = series.sequences(plants)
        targets = torch.from_numpy(np.where(sequences < 0, -1, series.labels[plants, None])).to(run.device)

        def loss(batch: Indices, _: np.random.Generator) -> Tensor:
            chosen, variants = np.divmod(batch, len(features))
            logits = self.whole(features[variants[:, None], sequences[chosen]].to(run.device))
            return functional.cross_entropy(logits.transpose(1, 2), targets[chosen], ignore_index=-1)

        optimiser = torch.optim.SGD(self.parameters(), **SGD)
        run.fit("LSTM", self, optimiser, loss, len(plants) * len(features), epochs)
        self.cpu()

    def whole(self, sequences: Tensor) -> Tensor:
        """Logits after each day, for plants x days x features."""
        logits: Tensor = self.classifier(self.lstm(self.standardise(sequences))[0])
        return logits

    def forward(self, features: Tensor, age: Tensor, gap: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One day of `whole`, written out because an exported LSTM may fix its batch size."""
        signal, carried = self.standardise(features), []
        for layer, (w_in, w_back, b_in, b_back) in enumerate(self.lstm.all_weights):
            hidden, cell = (state[:, at * WIDTH : (at + 1) * WIDTH] for at in (2 * layer, 2 * layer + 1))
            gates = functional.linear(signal, w_in, b_in) + functional.linear(hidden, w_back, b_back)
            write, forget, fresh, show = gates.split(WIDTH, 1)
            cell = forget.sigmoid() * cell + write.sigmoid() * fresh.tanh()
            signal = show.sigmoid() * cell.tanh()
            carried += [signal, cell]
        return self.classifier(signal), torch.cat(carried, 1)
