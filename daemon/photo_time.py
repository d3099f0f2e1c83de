"""When a photo was taken: from its name, else its EXIF. A file's own dates change when it is copied."""

import re
import warnings
from datetime import datetime, tzinfo
from pathlib import Path
from typing import IO

import PIL.Image
from PIL import ExifTags

from chamberctl.daemon.store.times import localised

_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:[-_. T]| at )?"
    r"(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d)(?:\d{3})?)?(?!\d)"
    r"(?: ?(?P<half>[AaPp][Mm])(?![A-Za-z])|(?P<offset>Z(?![A-Za-z])|\+\d\d:?[034][05](?!\d)))?"
)
"""Year first, as in TimeStream's 2016_10_27_07_25_00, 2019-10-22-11-05 and 20250506T030000+0000."""
_WESTERN_OFFSET = re.compile(r"T\d\d[-:]?\d\d[-:]?\d\d(-[01]\d:?[03]0)(?!\d)")
"""After a hyphen, four digits are an offset only in ISO 8601's form; elsewhere they are a counter."""


def photo_time(path: Path, zone: tzinfo) -> datetime | None:
    time = time_in_name(path.stem) or _time_in_exif(path)
    return time and localised(time, zone)


def time_in_name(name: str) -> datetime | None:
    times = filter(None, map(_time_of, _IN_NAME.finditer(name)))
    return next(times, None)


def read_exif(path: Path | IO[bytes]) -> PIL.Image.Exif:
    """Empty for a file that is no image: decoding says what is wrong with it."""
    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(path) as file:
            exif = file.getexif()
            exif.get_ifd(ExifTags.IFD.Exif)  # Read while the file is open.
            return exif
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return PIL.Image.Exif()


def _time_of(match: re.Match[str]) -> datetime | None:
    year, month, day, hour, minute, second = match.groups("00")[:6]
    if match["half"]:
        hour = f"{int(hour) % 12 + (12 if match['half'].upper() == 'PM' else 0):02}"
    western = _WESTERN_OFFSET.search(match.string, match.start())
    offset = match["offset"] or (western[1] if western else "")
    return _parse(f"{year}-{month}-{day}T{hour}:{minute}:{second}{offset}")


def _time_in_exif(path: Path) -> datetime | None:
    tags = read_exif(path).get_ifd(ExifTags.IFD.Exif)
    taken, offset = (
        str(tags.get(tag, "")).strip("\0 :")
        for tag in (ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal)
    )
    return _parse(taken.replace(":", "-", 2) + offset)


def _parse(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None
