"""What is printed on a 24-patch card, and how large the known models are."""

import numpy as np

COLUMNS, ROWS = 6, 4

REFERENCE_SRGB = np.array(
    [
        [(115, 82, 68), (195, 149, 128), (93, 123, 157), (91, 108, 65), (130, 129, 175), (99, 191, 171)],
        [(220, 123, 46), (72, 92, 168), (194, 84, 97), (91, 59, 104), (161, 189, 62), (229, 161, 40)],
        [(42, 63, 147), (72, 149, 72), (175, 50, 57), (238, 200, 22), (188, 84, 150), (0, 137, 166)],
        [(245, 245, 240), (201, 202, 201), (161, 162, 162), (120, 121, 121), (83, 85, 85), (50, 50, 51)],
    ],
    dtype=np.float64,
).reshape(-1, 3)
"""Row by row from dark skin to black: BabelColor's average of measured ColorCheckers."""

OUTLINE = np.array([(0, 0), (COLUMNS, 0), (COLUMNS, ROWS), (0, ROWS)], dtype=np.float64)
"""The grid's corners in patch pitches: by dark skin, bluish green, black and white."""

PATCH_CENTRES = np.array([(column + 0.5, row + 0.5) for row in range(ROWS) for column in range(COLUMNS)])

CARD_PITCH_MM = {"classic": 46.0, "mini": 14.7, "passport": 14.9, "cameratrax": 11.2}
"""From one patch's centre to the next, good to about 2%. Measured in photos against the ColorCheckers'
printed rulers and the edges of the 2 x 3 inch CameraTrax card."""
