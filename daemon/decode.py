"""From a photo's bytes to its pixels, or to the reason why it is of no use."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
import simplejpeg

from chamberctl.calibration.arrays import Image
from chamberctl.models.errors import ChamberError

MAX_PIXELS = 120_000_000
"""Above the largest medium-format sensors; a 650D has 18 million."""
MAX_BYTES = 500_000_000
"""A 16-bit TIFF of 80 million pixels."""
BLACK_LEVEL = 16
"""A photo is black when 99% of it is darker than this in every channel: there, noise and JPEG steps rule."""


class BadPhoto(ChamberError):
    """The photo cannot yield measurements. The message completes "The photo is ..."."""


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise BadPhoto(f"too large: the limit is {MAX_BYTES // 10**6} MB")
    return path.read_bytes()


def decode(data: bytes, *, grey_too: bool = False) -> Image:
    """The stored pixels as 8-bit RGB. Any damage that the decoder notices is an error."""
    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(io.BytesIO(data)) as file:
            if file.width * file.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            if file.mode not in ("RGB", "RGBA", "RGBX", "P", "CMYK") and not grey_too:
                raise BadPhoto("not in colour")
            if file.format in ("JPEG", "MPO") and file.mode == "RGB":
                pixels: Image = simplejpeg.decode_jpeg(data, "RGB", strict=True)
                return pixels
            return np.array(file.convert("RGB"))
    except PIL.Image.DecompressionBombError:
        raise BadPhoto(f"too large: the limit is {MAX_PIXELS // 10**6} million pixels") from None
    except PIL.UnidentifiedImageError:
        raise BadPhoto("not a JPEG, PNG or TIFF image" if data else "an empty file") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise BadPhoto(f"truncated or corrupt ({error})") from error


def decode_lit(data: bytes) -> Image:
    """As `decode`, and a photo taken in the dark is an error too."""
    photo = decode(data)
    step = max(1, min(photo.shape[:2]) // 200)
    if np.percentile(photo[::step, ::step].max(axis=2), 99) < BLACK_LEVEL:
        raise BadPhoto("black: the lights were off or the lens was covered")
    return photo


@contextmanager
def explained(name: Path | str) -> Iterator[None]:
    """Make a whole sentence of what is wrong with a photo."""
    try:
        yield
    except BadPhoto as error:
        raise ChamberError(f"{name} is {error}.") from error


def load_photo(path: Path) -> Image:
    with explained(path):
        return decode_lit(read_bytes(path))


def load_board_photo(path: Path) -> Image:
    with explained(path):
        return decode(read_bytes(path), grey_too=True)
