import json

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from chamberctl.calibration.geometry import Geometry
from chamberctl.calibration.lens import Lens
from chamberctl.calibration.lens_sources import lens_from_coefficients, lens_from_exif, lens_from_yaml
from chamberctl.models.errors import ChamberError
from support.photos import photo_path

SIZE = (640, 480)
MATRIX = np.array([[530.0, 0, 325], [0, 532, 236], [0, 0, 1]])
TERMS = np.array([-0.28, 0.09, 0.001, -0.002, 0.01, 0.02, 0.01, 0.005])
LENS = Lens.from_opencv(SIZE, MATRIX, TERMS, "test")
GEOMETRY = Geometry(SIZE, LENS, (801, 603), 50.0, (530, 20, 400, -20, 530, 300, 0.05, -0.03, 1), 1.04)
ROS = """image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [530, 0, 325, 0, 532, 236, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.28, 0.09, 0, 0, 0]}
"""


def exif(lens="EF-S18-55mm f/3.5-5.6 IS STM"):
    tags = Image.Exif()
    tags.update({ExifTags.Base.Make: "Canon", ExifTags.Base.Model: "Canon EOS 650D"})
    tags.get_ifd(ExifTags.IFD.Exif).update(
        {
            ExifTags.Base.LensModel: lens,
            ExifTags.Base.FocalLength: 18.0,
            ExifTags.Base.ExifImageWidth: 5184,
            ExifTags.Base.ExifImageHeight: 3456,
        }
    )
    return tags


def test_a_lens_bends_rays_as_opencv_does_and_back():
    rays = np.random.default_rng(0).uniform(-0.55, 0.55, (50, 2))
    theirs = cv2.projectPoints(np.column_stack([rays, np.ones(50)]), np.zeros(3), np.zeros(3), MATRIX, TERMS)[
        0
    ]
    assert LENS.to_pixels(rays) == pytest.approx(theirs.reshape(-1, 2))
    assert LENS.to_rays(LENS.to_pixels(rays)) == pytest.approx(rays, abs=1e-5)


def test_rays_past_a_polynomials_fold_stay_outside_the_photo():
    lens = lens_from_coefficients([530, 530, 320, 240, -0.25], SIZE)
    x = lens.to_pixels(np.column_stack([np.linspace(0, 3, 100), np.zeros(100)]))[:, 0]
    assert (np.diff(x) > 0).all()


def test_a_lens_follows_a_resized_photo_but_not_a_cropped_one():
    ray = np.array([0.4, -0.3])
    assert LENS.resized((1280, 960)).to_pixels(ray) == pytest.approx(2 * LENS.to_pixels(ray) + 0.5)
    assert Lens.ideal((1068, 1040)).resized((193, 187)).size == (193, 187)
    with pytest.raises(ChamberError, match="another shape"):
        LENS.resized((1280, 720))


@pytest.mark.parametrize("spot", [(20, 15), (320, 240), (600, 460), (100, 127)])
def test_rectifying_moves_a_spot_to_where_the_geometry_says(spot):
    photo = np.zeros((480, 640, 3), np.uint8)
    cv2.circle(photo, spot, 3, (255, 255, 255), -1)
    moments = cv2.moments(GEOMETRY.rectify(photo)[..., 0])
    middle = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert GEOMETRY.to_photo(middle) == pytest.approx(spot, abs=0.15)


def test_the_plane_is_black_just_where_the_photo_does_not_reach():
    plane = GEOMETRY.rectify(np.full((480, 640, 3), 200, np.uint8))
    inside = GEOMETRY.in_photo(np.moveaxis(np.indices(plane.shape[:2])[::-1], 0, -1))
    assert 0.5 < inside.mean() < 0.95
    assert ((plane[..., 0] >= 100) != inside).mean() < 0.002


def test_a_photo_of_another_size_is_refused():
    with pytest.raises(ChamberError, match="calibration is for 640x480"):
        GEOMETRY.rectify(np.zeros((240, 320, 3), np.uint8))


def test_a_geometry_survives_json():
    assert Geometry.from_dict(json.loads(json.dumps(GEOMETRY.to_dict()))) == GEOMETRY


@pytest.mark.parametrize("form", [".yml", ".json"])
def test_a_file_that_opencv_wrote_is_read_and_scaled_to_the_photo(form):
    storage = cv2.FileStorage(form, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in [
        ("image_width", 640),
        ("image_height", 480),
        ("camera_matrix", MATRIX),
        ("dist", TERMS[None]),
    ]:
        storage.write(key, value)
    lens = lens_from_yaml(storage.releaseAndGetString(), (1280, 960))
    assert lens.focal_px == (1060, 1064)
    assert lens.distortion == pytest.approx(TERMS)


@pytest.mark.parametrize(
    "text", [ROS, "%YAML:1.0\r\n---\r\n" + ROS.replace("\n", "\r\n"), "%YAML:1.0\n" + ROS]
)
def test_ros_and_older_files_are_read(text):
    lens = lens_from_yaml(text, SIZE)
    assert (lens.centre, lens.distortion[:2]) == ((325, 236), (-0.28, 0.09))


def test_opencvs_own_sample_file_is_read():
    assert lens_from_yaml(photo_path("boards-good/*.yml").read_text(), SIZE).focal_px[0] == pytest.approx(
        535.9, abs=0.1
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not YAML"),
        ("a: [1,", "not YAML"),
        ("name: camera", "lacks"),
        (ROS.replace("plumb_bob", "equidistant"), "fisheye"),
        (ROS.replace("530", "nan"), "finite"),
        (ROS.replace("image_width: 640", "image_width: 0"), "finite"),
        (ROS.split("\n", 2)[2], "does not suit a 1280x960 photo"),
    ],
)
def test_a_bad_lens_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(ChamberError, match=cause):
        lens_from_yaml(text, (1280, 960))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([-0.2, 0.1], "at least five"),
        ([18, 18, 320, 240, -0.2], "in pixels"),
        ([530, 320, 240, -0.2, 0.1], "does not suit"),
    ],
)
def test_coefficients_that_cannot_be_meant_are_refused(values, cause):
    with pytest.raises(ChamberError, match=cause):
        lens_from_coefficients(values, SIZE)


def test_lensfun_agrees_with_a_board_calibration_of_the_same_lens():
    size = (5184, 3456)
    measured = lens_from_coefficients([4234.95, 4234.95, 2591.5, 1727.5, -0.1662, 0.1420], size)
    lens = lens_from_exif(exif(), size)
    pixels = np.linspace((2591.5, 1727.5), (300, 300), 10)[1:]
    ratios = lens.to_rays(pixels) / measured.to_rays(pixels)
    assert "18-55mm" in lens.source
    assert np.ptp(ratios) < 0.005
    assert ratios.mean() == pytest.approx(1, abs=0.02)


def test_lensfun_is_not_used_for_an_unknown_lens_or_a_cropped_photo():
    assert lens_from_exif(Image.Exif(), SIZE) is None
    assert lens_from_exif(exif("Pinhole 18mm"), (5184, 3456)) is None
    assert lens_from_exif(exif(), (3000, 3000)) is None
