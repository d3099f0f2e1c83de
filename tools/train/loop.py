"""Train a plant network: seeded, resumable, on one device or under torchrun."""

import copy
import hashlib
import logging
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader, Dataset

from chamberctl.models.errors import ChamberError
from chamberctl.models.plant_nets import STATE, Kind
from chamberctl.tools.train.examples import (
    LEAF_WINDOW_PX,
    WHOLE_SIDES_PX,
    Prepared,
    finder_example,
    leaf_example,
    mosaic,
    prepare,
)
from chamberctl.tools.train.losses import finder_loss, leaf_loss
from chamberctl.tools.train.muon import Muon
from chamberctl.tools.train.scenes import TRAY_PREFIX, Labelled, read_scene
from chamberctl.tools.train.unet import SHAPES, build

log = logging.getLogger(__name__)
CHECKPOINT = "checkpoint.pt"
CHECKPOINT_STEPS = 200
WARM_UP_STEPS = 30
WEIGHT_DECAY = 0.02
ADAM_SHARE = 0.2
"""The rate of the biases, norms and output layers, against Muon's."""
AVERAGE_STEPS = 200
"""The weights that are kept are a running average over about this many steps."""
SETTLING = 0.2
"""For this last share of the cooling the batch norms are fixed, as they are in use."""
CACHED_SCENES = 12_000
"""About 2 GB of synthetic scenes."""


@dataclass(frozen=True)
class Recipe:
    kind: Kind
    pictures: Sequence[Labelled]
    steps: int
    rate: float
    seed: int = 0
    batch: int = 16
    """Of the usual window. A batch of larger or smaller ones has about as many pixels."""
    start: Path | None = None
    """A model folder to go on from, or None for random weights."""
    cooling: float = 0.6
    """The last share of the steps, over which the rate falls to zero."""

    @property
    def fingerprint(self) -> str:
        start = (
            hashlib.sha256((self.start / STATE).read_bytes()).hexdigest() if self.start else SHAPES[self.kind]
        )
        pictures = [(each.picture.name, each.label.stat().st_size) for each in self.pictures]
        settings = (self.kind, pictures, self.steps, self.rate, self.seed, self.batch, start, self.cooling)
        return hashlib.sha256(repr(settings).encode()).hexdigest()

    def rate_at(self, step: int) -> float:
        cooled = (self.steps - step) / (self.cooling * self.steps) if self.cooling else 1
        return self.rate * min((step + 1) / WARM_UP_STEPS, cooled, 1)


class Batches(Dataset[dict[str, Tensor]]):
    """A step's batch depends only on the seed, the step and the rank, so a resumed run repeats exactly."""

    def __init__(self, recipe: Recipe, rank: int) -> None:
        self.recipe, self.rank = recipe, rank
        self.cache: dict[Labelled, Prepared] = {}

    def _scene(self, labelled: Labelled) -> Prepared:
        if (scene := self.cache.get(labelled)) is None:
            is_tray = labelled.picture.name.startswith(TRAY_PREFIX)
            scene = prepare(read_scene(labelled), is_tray, complete=labelled.extras.is_file())
            if len(self.cache) < CACHED_SCENES:
                self.cache[labelled] = scene
        return scene

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        rng = np.random.default_rng([self.recipe.seed, step, self.rank])
        pictures, batch = self.recipe.pictures, self.recipe.batch

        def scenes(count: int) -> list[Prepared]:
            return [self._scene(pictures[index]) for index in rng.integers(len(pictures), size=count)]

        if self.recipe.kind == "leaves":
            side = WHOLE_SIDES_PX[step // 2 % len(WHOLE_SIDES_PX)] if step % 2 else LEAF_WINDOW_PX
            count = math.ceil(batch * (LEAF_WINDOW_PX / side) ** 2)
            examples = [leaf_example(rng, scene, side) for scene in scenes(count)]
        else:
            examples = [finder_example(rng, scene) for scene in scenes(batch)]
            if step % 4:
                examples = [mosaic(examples[start : start + 4]) for start in range(0, len(examples), 4)]
        return {key: torch.from_numpy(np.stack([each[key] for each in examples])) for key in examples[0]}


@contextmanager
def _processes() -> Iterator[tuple[int, torch.device]]:
    """This process's rank and device, joining the others under torchrun."""
    cuda = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if cuda else torch.device("cpu")
    if not distributed.is_torchelastic_launched():
        yield 0, device
        return
    if cuda:
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if cuda else "gloo")
    try:
        yield distributed.get_rank(), device
    finally:
        distributed.destroy_process_group()


@torch.no_grad()
def _follow(average: nn.Module, net: nn.Module, step: int) -> None:
    share = max(1 / AVERAGE_STEPS, 8 / (step + 8))
    for kept, new in zip(average.state_dict().values(), net.state_dict().values(), strict=True):
        if kept.is_floating_point():
            kept.lerp_(new, share)


def train(recipe: Recipe, folder: Path) -> nn.Module | None:
    """The averaged network, on the CPU; None in all processes but the first. Checkpoints go in `folder`."""
    torch.manual_seed(recipe.seed)
    # Far from any peak the gradients underflow, and denormal arithmetic is many times slower.
    torch.set_flush_denormal(True)
    net = build(recipe.kind, recipe.start)
    try:
        with _processes() as (rank, device):
            net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            average = _fit(net, recipe, folder / CHECKPOINT, rank, device)
    finally:
        torch.set_flush_denormal(False)
    return average.cpu().eval() if rank == 0 else None


def _fit(net: nn.Module, recipe: Recipe, checkpoint: Path, rank: int, device: torch.device) -> nn.Module:
    cuda, fingerprint = device.type == "cuda", recipe.fingerprint
    kernels = {name: p for name, p in net.named_parameters() if name.startswith("body.") and p.ndim == 4}
    # A CPU that has to emulate bfloat16 is several times slower with it than without.
    mixed = cuda or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    muon = Muon(
        kernels.values(), recipe.rate, WEIGHT_DECAY, torch.bfloat16 if mixed and not cuda else torch.float32
    )
    adam = torch.optim.Adam(
        [p for name, p in net.named_parameters() if name not in kernels], betas=(0.9, 0.99)
    )
    scaler = torch.amp.GradScaler(device.type, enabled=cuda)
    average = copy.deepcopy(net)
    parts = {"net": net, "average": average, "muon": muon, "adam": adam, "scaler": scaler}
    done = 0
    if checkpoint.is_file():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        if saved["recipe"] != fingerprint:
            raise ChamberError(
                f"{checkpoint} is from other pictures or settings. "
                "Repeat that command, or choose another --output."
            )
        for name, part in parts.items():
            part.load_state_dict(saved[name])  # type: ignore[attr-defined]
        done = saved["step"]
        log.info("Resuming after step %d", done)
    shared = nn.parallel.DistributedDataParallel(net) if distributed.is_initialized() else net
    # A GPU outruns one core's cutting of windows; on a CPU the cores are better spent on the network.
    workers = min(os.cpu_count() or 1, 8) if cuda else 0
    batches = DataLoader(Batches(recipe, rank), None, sampler=range(done, recipe.steps), num_workers=workers)
    losses = []
    for step, batch in enumerate(batches, done):
        net.train(step < (1 - SETTLING * recipe.cooling) * recipe.steps)
        muon.param_groups[0]["lr"] = recipe.rate_at(step)
        adam.param_groups[0]["lr"] = recipe.rate_at(step) * ADAM_SHARE
        with torch.autocast(device.type, torch.float16 if cuda else torch.bfloat16, enabled=mixed):
            on_device = {key: values.to(device) for key, values in batch.items()}
            loss = (leaf_loss if recipe.kind == "leaves" else finder_loss)(shared, on_device)
        net.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(muon)
        scaler.step(adam)
        scaler.update()
        _follow(average, net, step)
        losses.append(loss.item())
        if rank == 0 and ((step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == recipe.steps):
            state = {name: part.state_dict() for name, part in parts.items()}  # type: ignore[attr-defined]
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            torch.save(state | {"step": step + 1, "recipe": fingerprint}, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
            log.info("Step %d of %d: loss %.4f", step + 1, recipe.steps, np.mean(losses))
            losses.clear()
    return average
