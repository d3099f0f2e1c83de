"""The sRGB curve, CIELAB and the CIEDE2000 colour difference."""

import numpy as np
from numpy.typing import NDArray

Colours = NDArray[np.float64]
"""Three channels along the last axis."""

_TO_XYZ = np.array([(0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9505)])


def to_linear(srgb: Colours) -> Colours:
    """sRGB values of 0..255 to light of 0..1 (IEC 61966-2-1)."""
    level = srgb / 255
    return np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: Colours) -> Colours:
    light = np.clip(linear, 0, 1)
    return 255 * np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def to_lab(srgb: Colours) -> Colours:
    """CIELAB under D65."""
    xyz = to_linear(srgb) @ _TO_XYZ.T / _TO_XYZ.sum(axis=1)
    x, y, z = np.moveaxis(np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * 841 / 108 + 4 / 29), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def delta_e(first: Colours, second: Colours) -> NDArray[np.float64]:
    """CIEDE2000 between sRGB colours (Sharma, Wu and Dalal 2005, Color Res. Appl. 30)."""
    (l1, a1, b1), (l2, a2, b2) = (np.moveaxis(to_lab(colour), -1, 0) for colour in (first, second))
    stretch = 1.5 - _vividness((np.hypot(a1, b1) + np.hypot(a2, b2)) / 2) / 2
    z1, z2 = a1 * stretch + 1j * b1, a2 * stretch + 1j * b2
    chroma = (abs(z1) + abs(z2)) / 2
    turn = np.angle(z2 * z1.conj())
    hue = (np.angle(z1) + turn / 2) % (2 * np.pi)
    wave = (
        1
        - 0.17 * np.cos(hue - np.radians(30))
        + 0.24 * np.cos(2 * hue)
        + 0.32 * np.cos(3 * hue + np.radians(6))
        - 0.20 * np.cos(4 * hue - np.radians(63))
    )
    off_middle = ((l1 + l2) / 2 - 50) ** 2
    in_lightness = (l2 - l1) / (1 + 0.015 * off_middle / np.sqrt(20 + off_middle))
    in_chroma = (abs(z2) - abs(z1)) / (1 + 0.045 * chroma)
    in_hue = 2 * np.sqrt(abs(z1) * abs(z2)) * np.sin(turn / 2) / (1 + 0.015 * chroma * wave)
    blue = np.radians(60) * np.exp(-(((np.degrees(hue) - 275) / 25) ** 2))
    rotation = -2 * _vividness(chroma) * np.sin(blue) * in_chroma * in_hue
    difference: NDArray[np.float64] = np.sqrt(in_lightness**2 + in_chroma**2 + in_hue**2 + rotation)
    return difference


def _vividness(chroma: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sqrt(chroma**7 / (chroma**7 + 25.0**7))
