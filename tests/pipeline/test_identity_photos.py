"""Identity on real photos, through the product's own finders and segmenter."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from chamberctl.pipeline.first_look import first_look
from chamberctl.pipeline.see import Models, see, take_view
from chamberctl.pipeline.segment import Segmenter
from chamberctl.tools.benchmark.identity import Fold
from support.photos import answers, photo
from support.speckled_trays import outcome

IN_PLACE = [(tray, 0) for tray in range(8)]
NEXT_DAY = "chamber-18mp/*10_28*"


class Camera:
    """Calibrated on one photo; sees others."""

    def __init__(self, picture, shape):
        self.models = Models(Segmenter())
        look = first_look(picture, shape, self.models)
        self.rig, self.first = look.rig, [tray.seen for tray in look.sighting.trays]

    def see(self, picture):
        return [tray.seen for tray in see(take_view(picture, self.rig), self.rig, self.models).trays]

    def fold(self, trays=None):
        fold = Fold(self.rig.geometry.pitch_px)
        fold.step(trays or self.first, 0)
        return fold


def unlabelled(trays):
    return [replace(tray, label=None, label_cell=None) for tray in trays]


def test_one_tray_is_recognised_on_five_days_wherever_it_stands():
    days = ["07-20", "08-09", "09-10", "10-19", "11-18"]
    pictures = [photo(f"tray-5-days/*09.{day}*") for day in days]
    pictures = [cv2.resize(each, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA) for each in pictures]
    camera = Camera(pictures[0], (4, 4))
    fold = camera.fold()
    for day, picture in enumerate(pictures[1:], 1):
        (seen,) = camera.see(picture)
        assert outcome(fold.ask([replace(seen, centres=seen.centres + 5000)], day)) == [(0, 0)]
        assert outcome(fold.step([seen], day)) == [(0, 0)]


@pytest.fixture(scope="module")
def gc35l():
    camera = Camera(photo("chamber-small/*09_30*"), (5, 4))
    return camera, camera.see(photo("chamber-small/*10_21*"))


def test_trays_are_followed_from_lids_to_seedlings_to_rosettes_three_weeks_on(gc35l):
    camera, rosettes = gc35l
    fold = camera.fold(camera.see(photo("chamber-small/*09_29*")))
    assert outcome(fold.step(camera.first, 1)) == IN_PLACE
    assert outcome(fold.step(rosettes, 22)) == IN_PLACE


@pytest.mark.parametrize("pair", [(0, 1), (3, 4), (5, 6)])
def test_unlabelled_trays_swapped_during_three_weeks_are_not_mixed_up(gc35l, pair):
    camera, rosettes = gc35l
    order = [sum(pair) - n if n in pair else n for n in range(8)]
    seen = [replace(rosettes[true], centres=rosettes[n].centres) for n, true in enumerate(order)]
    found = outcome(camera.fold(unlabelled(camera.first)).ask(unlabelled(seen), 21))
    assert all(link in ("doubt", (true, 0)) for link, true in zip(found, order, strict=True))


@pytest.fixture(scope="module")
def bvz0073():
    return Camera(photo("chamber-18mp/*10_27*"), (5, 4))


def rearranged(picture, trays, moves):
    """Warp each tray onto another's place: `moves` lists (from, to, turned)."""
    grid = np.stack(np.meshgrid(range(4), range(5)), axis=-1).reshape(-1, 2).astype(float)
    to_photo = [cv2.findHomography(grid, np.array(tray["centres"], float))[0] for tray in trays]
    outline = np.array([[(-0.55, -0.55), (3.55, -0.55), (3.55, 4.55), (-0.55, 4.55)]])
    edited = picture.copy()
    for source, target, turned in moves:
        turn = np.array([[-1, 0, 3], [0, -1, 4], [0, 0, 1]]) if turned else np.eye(3)
        warp = to_photo[target] @ turn @ np.linalg.inv(to_photo[source])
        corners = cv2.perspectiveTransform(outline, to_photo[target]).astype(np.int32)
        place = cv2.fillConvexPoly(np.zeros(picture.shape[:2], np.uint8), corners, 1)
        cv2.copyTo(cv2.warpPerspective(picture, warp, picture.shape[1::-1]), place, edited)
    return edited


@pytest.mark.parametrize("painted", [False, True])
def test_two_real_trays_swapped_and_one_turned_keep_their_plants(bvz0073, painted):
    picture, trays = photo(NEXT_DAY), answers(NEXT_DAY)["trays"]
    for x, y in (tray["centres"][3] for tray in trays if painted):
        picture[y - 165 : y + 165, x - 165 : x + 165] = (20, 24, 16)
    seen = bvz0073.see(rearranged(picture, trays, [(0, 6, False), (6, 0, False), (5, 5, True)]))
    assert any(tray.label for tray in seen) != painted
    expected = [(6, 0), *IN_PLACE[1:5], (5, 2), (0, 0), (7, 0)]
    assert outcome(bvz0073.fold().ask(seen, 1.4)) == expected
    assert outcome(bvz0073.fold(unlabelled(bvz0073.first)).ask(seen, 1.4)) == expected
