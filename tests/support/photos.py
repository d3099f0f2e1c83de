"""The real photos, which lie beside the checkout and are never part of it."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

PHOTOS = Path(__file__).resolve().parents[3] / "shared" / "photos"


def photo_path(pattern):
    """The one real photo that matches; skips the test where the photos are absent."""
    if not PHOTOS.is_dir():
        pytest.skip("the real photos are not in ../shared/photos")
    (path,) = PHOTOS.glob(pattern)
    return path


def photo(pattern):
    with Image.open(photo_path(pattern)) as image:
        return np.array(image.convert("RGB"))


def answers(pattern):
    """The model-labelled trays, cells and card of a chamber photo."""
    name = photo_path(pattern).relative_to(PHOTOS).as_posix()
    return json.loads((PHOTOS / "answers.json").read_text())[name]
