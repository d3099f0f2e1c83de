"""What lamps and cameras do to a scene."""

import cv2
import numpy as np
from numpy.typing import NDArray

from chamberctl.tools.synthetic.texture import Field, log_uniform, noise


def _colour_matrix(rng: np.random.Generator, well_lit: bool) -> NDArray[np.float64]:
    """White light, magenta LEDs, or an over-saturated correction of them."""
    kind = 1.0 if well_lit else rng.random()
    saturation, gains = rng.uniform(0.8, 1.25), np.exp(rng.normal(0, 0.055, 3))
    if kind < 0.22:
        saturation = rng.uniform(0.6, 1.05)
        gains *= np.array([1.14, 0.88, 1.45]) ** rng.uniform(0.3, 1.2)
    elif kind < 0.4:
        gains *= np.array([0.8, 1.05, 0.55]) ** rng.uniform(0.4, 2)
    elif kind < 0.47:
        gains *= np.array([0.65, 1.05, 1.2]) ** rng.uniform(0.4, 1.2)
    grey = np.tile([0.3, 0.55, 0.15], (3, 1))
    matrix: NDArray[np.float64] = gains[:, None] * (grey + saturation * (np.eye(3) - grey))
    return matrix


def photograph(
    rng: np.random.Generator, scene: Field, coarseness: float = 1.0, well_lit: bool = False
) -> NDArray[np.uint8]:
    """A photo of the scene, at its size, from a sensor whose pixels are `coarseness` times as wide."""
    height, width = scene.shape[:2]
    light = np.exp(rng.uniform(0, 0.12) * noise(rng, scene.shape, 0.7 * width)) / 255
    lit = cv2.max(cv2.transform(scene, _colour_matrix(rng, well_lit)), (0, 0, 0, 0)) * cv2.merge([light] * 3)
    # Optics blur light, not pixel values, so bright leaves bloom a little over dark soil.
    linear = cv2.resize(
        lit * lit, (round(width / coarseness), round(height / coarseness)), interpolation=cv2.INTER_AREA
    )
    image = cv2.sqrt(cv2.GaussianBlur(linear, (0, 0), log_uniform(rng, 0.3, 1.3)))
    dim = rng.random() < 0.25 and not well_lit
    exposure = log_uniform(rng, 0.3, 0.8) if dim else rng.uniform(0.8, 1.35)
    image = cv2.pow(2 * image, rng.uniform(0.8, 1.35)) * (127 * exposure) + rng.uniform(-8, 14) * exposure
    grain = log_uniform(rng, 0.6, 5) * exposure**0.5
    size = rng.uniform(0.7, 2)
    image += cv2.merge([noise(rng, image.shape, size)] * 3) * grain
    image += cv2.merge([noise(rng, image.shape, 2 * size) for _ in range(3)]) * (
        grain * rng.uniform(0.1, 0.8)
    )
    if rng.random() < 0.4:
        image += rng.uniform(0.2, 1) * (image - cv2.GaussianBlur(image, (0, 0), rng.uniform(0.8, 2)))
    photo = image.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.65:
        _, encoded = cv2.imencode(
            ".jpg", photo[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 98)))
        )
        photo = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    resized: NDArray[np.uint8] = cv2.resize(photo, (width, height), interpolation=cv2.INTER_CUBIC)
    return resized
