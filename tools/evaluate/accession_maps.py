"""Figure 2 of Taghavi Namin et al. 2018: the mean feature maps of the CNN's first and last stages."""

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw
import torch
from torch import Tensor

from chamberctl.calibration.arrays import Image
from chamberctl.tools.train.accession.backbone import as_planes
from chamberctl.tools.train.accession.loop import Run
from chamberctl.tools.train.accession.paper_cnn import PaperCnn
from chamberctl.tools.train.accession.series import Indices, Series

TILE_PX = 160
PLANTS_PER_CLASS = 3
MOST_CLASSES = 8


def activation_maps(cnn: PaperCnn, series: Series, plants: Indices, run: Run) -> PIL.Image.Image:
    """A column for each of a few plants on its last day: the picture, the first stage, the last stage."""
    shown = np.concatenate(
        [
            plants[series.labels[plants] == label][:PLANTS_PER_CLASS]
            for label in range(len(series.classes))[:MOST_CLASSES]
        ]
    )
    views = series.views["pot"].pixels[np.flatnonzero(series.is_last)[shown]]
    first, *later = (*cnn.trunk.stages, *cnn.stages)
    with torch.no_grad():
        early = first(cnn.trunk.normalise(as_planes(torch.from_numpy(views).to(run.device))))
        late = torch.nn.Sequential(*later)(early)
    tiles = [
        [_tile(view[..., :3]) for view in views],
        *([_heat(maps) for maps in stage] for stage in (early, late)),
    ]
    figure = PIL.Image.fromarray(np.vstack([np.hstack(row) for row in tiles]))
    for column, plant in enumerate(shown):
        name = series.classes[series.labels[plant]]
        PIL.ImageDraw.Draw(figure).text(
            (column * TILE_PX + 4, 2), name, font_size=14, stroke_width=2, stroke_fill="black"
        )
    return figure


def _tile(image: Image) -> Image:
    tile: Image = cv2.resize(image, (TILE_PX, TILE_PX), interpolation=cv2.INTER_LINEAR)
    return tile


def _heat(maps: Tensor) -> Image:
    levels = cv2.normalize(maps.mean(0).cpu().numpy(), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.cvtColor(cv2.applyColorMap(_tile(levels), cv2.COLORMAP_VIRIDIS), cv2.COLOR_BGR2RGB)  # type: ignore[no-any-return]
