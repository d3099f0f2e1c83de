import io
import struct
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from chamberctl.daemon.decode import BadPhoto, decode, decode_lit
from chamberctl.daemon.photo_time import photo_time, time_in_name
from support.photos import photo_path

PIXELS = np.random.default_rng(0).integers(0, 255, (96, 128, 3), np.uint8)
CANBERRA = ZoneInfo("Australia/Canberra")


def saved(pixels=PIXELS, mode="RGB", form="JPEG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(buffer, form, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(("mode", "form"), [("RGB", "PNG"), ("RGBA", "PNG"), ("RGB", "TIFF")])
def test_lossless_formats_give_the_stored_pixels(mode, form):
    assert np.array_equal(decode(saved(mode=mode, form=form)), PIXELS)


def test_exif_rotation_is_ignored():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert np.array_equal(decode(saved(exif=exif)), decode(saved()))


def with_zeroed_middle(data):
    return data[:3000] + bytes(4096) + data[7096:]


def claiming_a_huge_size(data):
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", 12000, 12000) + data[at + 4 :]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>", "not a JPEG"),
        (saved()[:4000], "truncated"),
        (saved(form="PNG")[:4000], "truncated"),
        (with_zeroed_middle(saved(quality=95)), "corrupt"),
        (claiming_a_huge_size(saved()), "too large"),
        (saved(mode="L"), "not in colour"),
        (saved(PIXELS // 32), "black"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_photo_says_why(data, reason):
    with pytest.raises(BadPhoto, match=reason):
        decode_lit(data)


@pytest.mark.parametrize(("name", "reason"), [("IMG*", "black"), ("BVZ*", "truncated")])
def test_real_bad_frames_say_why(name, reason):
    with pytest.raises(BadPhoto, match=reason):
        decode_lit(photo_path(f"bad-frames/{name}").read_bytes())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("BVZ0073-GC36L-RGB01~fullres-orig_2016_10_27_07_25_00_00", "2016-10-27T07:25:00"),
        ("1000775_2022_08_03_12_01_08-7-4-TD05-RGB1_pot_D3", "2022-08-03T12:01:08"),
        ("10.9.1.241_pos-165-003-020_2019-10-22-11-05_crop-img11", "2019-10-22T11:05:00"),
        ("raspiU_cameraA.2021.09.07-20.30.01", "2021-09-07T20:30:01"),
        ("E7_P2_z2_2025-05-06T030000+0000_right", "2025-05-06T03:00:00+00:00"),
        ("cam_2025-05-06T03:00:00-0500", "2025-05-06T03:00:00-05:00"),
        ("20250506T030000Z", "2025-05-06T03:00:00+00:00"),
        ("IMG_20250506_130102-0100", "2025-05-06T13:01:02"),
        ("Photo 2025-05-06 at 01.02.03 PM", "2025-05-06T13:02:03"),
        ("IMG_0001", None),
        ("tray_2025-05-06", None),
        ("x_2025_13_06_12_00_00_00", None),
    ],
)
def test_names_tell_the_time(name, expected):
    time = time_in_name(name)
    assert (time and time.isoformat()) == expected


@settings(derandomize=True, deadline=None)
@given(
    st.text("0123456789_-.:TZ+ aPMh", max_size=40),
    st.datetimes(*map(datetime.fromisoformat, ("1990-01-01", "2099-01-01"))),
)
def test_any_name_parses_and_a_timestream_name_round_trips(noise, time):
    time_in_name(noise)
    assert time_in_name(f"cam_{time:%Y_%m_%d_%H_%M_%S}_00") == time.replace(microsecond=0)


def test_the_name_outranks_exif_and_the_files_own_date_is_never_used(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2016:10:27 12:03:00"
    for name, data in {
        "IMG_1": saved(exif=exif),
        "c_2016_10_27_12_00_00_00": saved(exif=exif),
        "x": saved(),
    }.items():
        (tmp_path / name).write_bytes(data)
    assert photo_time(tmp_path / "IMG_1", CANBERRA) == datetime(2016, 10, 27, 1, 3, tzinfo=UTC)
    assert photo_time(tmp_path / "c_2016_10_27_12_00_00_00", CANBERRA) == datetime(
        2016, 10, 27, 1, tzinfo=UTC
    )
    assert photo_time(tmp_path / "x", CANBERRA) is None
