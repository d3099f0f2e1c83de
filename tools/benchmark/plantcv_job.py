"""PlantCV's side of the speed benchmark, run in its own environment as: python plantcv_job.py JOB PHOTO

The job file gives it the lens, the card's patches and the pots, which PlantCV cannot find in these chambers.
Pots are cut out first, which is many times faster than PlantCV's whole-frame recipe. Outputs are
cleared after each pot, since analyze.color otherwise charts all the earlier pots again.
"""

import json
import sys
import time
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from plantcv import plantcv as pcv

GREEN_THRESHOLD = 115
"""On a*, where 128 is grey."""
SPECK_PX = 50


def main(job_file: str, photo: str) -> None:
    job = json.loads(Path(job_file).read_text(encoding="utf-8"))
    marks = [("start", time.perf_counter())]
    image, _, _ = pcv.readimage(photo)
    marks.append(("decode", time.perf_counter()))

    image = pcv.transform.calibrate_camera(image, job["matrix"], job["distortion"])
    marks.append(("undistort", time.perf_counter()))

    chips = np.zeros(image.shape[:2], np.uint8)
    for number, centre in enumerate(job["patches"], 1):
        cv2.circle(chips, centre, job["patch_radius"], 10 * number, cv2.FILLED)
    _, colours = pcv.transform.get_color_matrix(image, chips)
    image = pcv.transform.affine_color_correction(image, colours, pcv.transform.std_color_matrix(pos=0))
    marks.append(("colour", time.perf_counter()))

    mask = pcv.fill(pcv.threshold.binary(pcv.rgb2gray_lab(image, "a"), GREEN_THRESHOLD, "dark"), SPECK_PX)
    marks.append(("segment", time.perf_counter()))
    if not mask.any():
        sys.exit("PlantCV's threshold found no plants, so it would have nothing to time. Use another photo.")

    half = job["half_pot"]
    observations: dict[str, object] = {}
    for number, (x, y) in enumerate(job["pots"]):
        pot = np.s_[max(y - half, 0) : y + half, max(x - half, 0) : x + half]
        if mask[pot].any():  # analyze.color fails on an empty pot.
            pcv.analyze.size(image[pot], mask[pot], label=f"pot{number}")
            pcv.analyze.color(image[pot], mask[pot], label=f"pot{number}")
            observations |= pcv.outputs.observations
            pcv.outputs.clear()
    marks.append(("traits", time.perf_counter()))

    pcv.outputs.observations = observations
    pcv.outputs.save_results(str(Path(job_file).with_name(f"{time.monotonic_ns()}.json")))
    marks.append(("store", time.perf_counter()))
    print(json.dumps({name: end - start for (_, start), (name, end) in pairwise(marks)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
