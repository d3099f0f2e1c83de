"""Where and how the recipes train: seeded, resumable, and in mixed precision on a GPU."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from chamberctl.daemon.store.files import replacing
from chamberctl.models.errors import ChamberError
from chamberctl.tools.train.accession.series import Indices, Series

log = logging.getLogger(__name__)

BATCH = 32
"""The paper's mini-batch, for the CNN and the LSTM."""


@dataclass(frozen=True)
class Run:
    seed: int
    device: torch.device
    checkpoints: Path
    """A folder for this data and these settings alone: whatever lies in it is taken up again."""

    def part(self, name: str, seed: int) -> "Run":
        return replace(self, seed=seed, checkpoints=self.checkpoints / name)

    def remembered(self, name: str, compute: Callable[[], Tensor]) -> Tensor:
        path = self.checkpoints / f"{name}.pt"
        if not path.exists():
            _save(compute(), path)
        result: Tensor = torch.load(path, weights_only=True)
        return result

    def fit(
        self,
        name: str,
        model: nn.Module,
        optimiser: torch.optim.Optimizer,
        loss: Callable[[Indices, np.random.Generator], Tensor],
        examples: int,
        epochs: int,
    ) -> None:
        """Minimise `loss` over shuffled batches of range(examples). A resumed run ends as an unbroken one.

        The weights kept are the mean over the last half epoch. At the paper's fixed rate, those of any one
        step favour whichever class the last batches happened to hold.
        """
        path = self.checkpoints / f"{name}.pt"
        mixed = self.device.type == "cuda"
        scaler = torch.amp.GradScaler(self.device.type, enabled=mixed)
        parts: list[nn.Module | torch.optim.Optimizer | torch.amp.GradScaler] = [model, optimiser, scaler]
        done = 0
        if path.exists():
            done, states = torch.load(path, map_location=self.device, weights_only=True)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        average = AveragedModel(model, use_buffers=True)
        model.train()
        for epoch in range(done, epochs):
            rng = np.random.default_rng([self.seed, epoch])
            torch.manual_seed(int(rng.integers(1 << 31)))
            losses = []
            batches = np.array_split(rng.permutation(examples), -(-examples // BATCH))
            for batch in batches:
                with torch.autocast(self.device.type, enabled=mixed):
                    value = loss(batch, rng)
                optimiser.zero_grad()
                scaler.scale(value).backward()
                scaler.step(optimiser)
                scaler.update()
                losses.append(value.detach())
                if epoch == epochs - 1 and len(losses) > len(batches) / 2:
                    average.update_parameters(model)
            if epoch == epochs - 1:
                model.load_state_dict(average.module.state_dict())
            if not (mean := torch.stack(losses).mean()).isfinite():
                raise ChamberError(f"The {name} diverged. Try another --seed or --backbone.")
            _save((epoch + 1, [part.state_dict() for part in parts]), path)
            log.info("%s, epoch %d of %d: loss %.3f", name, epoch + 1, epochs, mean)
        model.eval()

    def apply(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """A function of batches over all rows, on the device and in full precision, as in the chamber."""
        with torch.no_grad():
            batches = zip(*(tensor.split(2 * BATCH) for tensor in inputs), strict=True)
            return torch.cat([function(*(x.to(self.device) for x in batch)).cpu() for batch in batches])


@contextmanager
def resumable(output: Path, series: Series, settings: object, seed: int) -> Iterator[Run]:
    """Checkpoints lie beside the output until it is written. Other data or settings never find them."""
    digest = hashlib.sha256(repr((settings, seed, series.classes)).encode())
    for array in (
        series.labels,
        series.owners,
        series.days,
        series.areas,
        *(v.pixels for v in series.views.values()),
    ):
        digest.update(np.asarray(array).data)
    folder = output.resolve().with_name(f".{output.resolve().name}.checkpoints")
    run = Run(
        seed, torch.device("cuda" if torch.cuda.is_available() else "cpu"), folder / digest.hexdigest()[:16]
    )
    log.info(
        "%s on the %s",
        "Resuming" if run.checkpoints.exists() else "Training",
        "CPU" if run.device.type == "cpu" else "GPU",
    )
    torch.backends.cudnn.deterministic = True
    run.checkpoints.mkdir(parents=True, exist_ok=True)
    yield run
    shutil.rmtree(folder)


def _save(content: object, path: Path) -> None:
    with replacing(path) as partial:
        torch.save(content, partial)
