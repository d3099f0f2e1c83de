import cv2
import numpy as np
import pytest

from chamberctl.pipeline.quality import picture_quality


@pytest.mark.parametrize("pitch", [60, 280])
def test_sharpness_falls_with_blur_despite_noise_and_ignores_exposure(pitch):
    rng = np.random.default_rng(0)
    soil = cv2.resize(rng.uniform(20, 80, (100, 100)), (2 * pitch,) * 2, interpolation=cv2.INTER_NEAREST)

    def quality(grey):
        noisy = (grey + rng.normal(0, 2, grey.shape)).clip(0, 255).astype(np.uint8)
        return picture_quality(np.dstack([noisy] * 3), [np.full((1, 1, 2), float(pitch))], pitch)

    (brightness, sharpness), doubled = quality(soil), quality(2 * soil)
    assert brightness == pytest.approx(50, abs=1.5)
    assert doubled == pytest.approx((2 * brightness, sharpness), rel=0.05)
    assert quality(cv2.GaussianBlur(soil, (0, 0), pitch / 45))[1] < 0.7 * sharpness
