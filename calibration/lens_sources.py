"""A lens from what is already known: coefficients, an OpenCV file, or the lensfun database."""

from collections.abc import Sequence
from dataclasses import replace
from math import hypot
from typing import Any

import numpy as np
from PIL import ExifTags
from PIL.Image import Exif

from chamberctl.calibration.lens import SHAPE_TOLERANCE, Lens
from chamberctl.models.errors import ChamberError

MATRIX_KEYS = ("camera_matrix", "cameraMatrix", "CameraMatrix", "K", "mtx", "M")
DISTORTION_KEYS = ("distortion_coefficients", "dist_coeffs", "dist_coeff", "distCoeffs", "D", "dist")
"""The names that OpenCV's samples and tutorials, and ROS, save the two under."""

PINHOLE_MODELS = ("", "plumb_bob", "rational_polynomial")
"""ROS's names for the model that `Lens` is."""

FULL_FRAME_DIAGONAL_MM = 43.27
"""Of a 36 x 24 mm sensor, to which crop factors refer."""


def lens_from_coefficients(values: Sequence[float], size: tuple[int, int]) -> Lens:
    """`values` are fx, fy, cx, cy in pixels of a photo of `size`, then k1, k2, p1, p2... as far as known."""
    if len(values) < 5:
        raise ChamberError(
            f"A lens needs at least five numbers, not {len(values)}. Give fx,fy,cx,cy,k1 and then any of "
            "k2,p1,p2,k3,k4,k5,k6, in that order."
        )
    fx, fy, cx, cy, *distortion = values
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    return Lens.from_opencv(size, matrix, np.array(distortion), "given coefficients")


def lens_from_yaml(text: str, size: tuple[int, int]) -> Lens:
    """From a calibration file of OpenCV or ROS, for photos of `size`."""
    import yaml

    try:
        # OpenCV's "%YAML:1.0" is not YAML. The base loader ignores tags and builds no objects.
        data = dict(yaml.load(text.replace("%YAML:", "#"), yaml.BaseLoader))
        matrix, distortion = (
            next((_numbers(data[key]) for key in keys if key in data), [])
            for keys in (MATRIX_KEYS, DISTORTION_KEYS)
        )
        stated = [int(data[key]) for key in ("image_width", "image_height") if key in data]
        fisheye = (
            data.get("fisheye_model", "0") != "0" or data.get("distortion_model", "") not in PINHOLE_MODELS
        )
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise ChamberError(
            "The lens file is not YAML with numbers under camera_matrix and distortion_coefficients. "
            "Give the file that OpenCV's calibration wrote."
        ) from error
    if len(matrix) != 9 or not distortion:
        raise ChamberError(
            "The lens file lacks a 3x3 camera_matrix or distortion_coefficients. "
            "Give the file that OpenCV's calibration wrote."
        )
    if fisheye:
        raise ChamberError(
            "The lens file holds a fisheye model, whose coefficients mean something else. "
            "Calibrate from board photos instead, or leave the lens out."
        )
    measured = (stated[0], stated[1]) if len(stated) == 2 else size
    return Lens.from_opencv(
        measured, np.reshape(matrix, (3, 3)), np.array(distortion), "an OpenCV file"
    ).resized(size)


def _numbers(node: Any) -> list[float]:
    """A matrix or a nested list, flattened."""
    return list(np.array(node["data"] if isinstance(node, dict) else node, dtype=np.float64).ravel())


def lens_from_exif(exif: Exif, size: tuple[int, int]) -> Lens | None:
    """lensfun's model of the lens that the photo names; None if it has none, or the photo was cropped."""
    import lensfunpy

    tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    make, body, name = (
        str(tags.get(tag, "")).strip("\0 ")
        for tag in (ExifTags.Base.Make, ExifTags.Base.Model, ExifTags.Base.LensModel)
    )
    focal_mm = float(tags.get(ExifTags.Base.FocalLength, 0))
    taken = tags.get(ExifTags.Base.ExifImageWidth, 0), tags.get(ExifTags.Base.ExifImageHeight, 0)
    cropped = all(taken) and abs(max(taken) / min(taken) * min(size) / max(size) - 1) > SHAPE_TOLERANCE
    if cropped or not (make and body and name and focal_mm > 0):
        return None
    database = lensfunpy.Database()
    cameras = database.find_cameras(make, body)
    lenses = database.find_lenses(cameras[0], None, name) if cameras else []
    if not lenses or lenses[0].type != lensfunpy.LensType.RECTILINEAR:
        return None
    modifier = lensfunpy.Modifier(lenses[0], cameras[0].crop_factor, *size)
    modifier.initialize(focal_mm, 8.0, scale=1.0, flags=lensfunpy.ModifyFlags.DISTORTION)
    top_row = modifier.apply_geometry_distortion(0, 0, size[0], 1)
    if top_row is None:
        return None
    ideal = Lens.ideal(size)
    focal = focal_mm * cameras[0].crop_factor * hypot(*size) / FULL_FRAME_DIAGONAL_MM

    # Fit OpenCV's polynomial to lensfun's along the diagonal; a free scale goes into the focal length.
    straight = np.linspace(ideal.centre, (0, 0), 40)[1:]
    bent = np.array([modifier.apply_geometry_distortion(x, y, 1, 1)[0, 0] for x, y in straight])
    before, after = (np.linalg.norm(points - ideal.centre, axis=1) / focal for points in (straight, bent))
    scale, *terms = np.linalg.lstsq(before[:, None] ** [1, 3, 5, 7], after)[0].tolist()
    k1, k2, k3 = (term / scale for term in terms)
    source = f"lensfun: {lenses[0].model} at {focal_mm:g} mm"
    return replace(ideal, focal_px=(focal * scale,) * 2, distortion=(k1, k2, 0.0, 0.0, k3), source=source)
