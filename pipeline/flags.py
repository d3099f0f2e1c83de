"""Every flag that a row can carry, and what it means."""

FLAGS = {
    # Of the photo
    "late": "Taken after its slot, within the allowed window",
    "poor_photo": "Darker, more blurred or more blocked than the day before, and no retake was better",
    "settings_differ": "The camera did not take a configured setting",
    "no_card": "No usable colour card: the calibration's colour fit was used",
    "colour_uncorrected": "The colours are the camera's own: there has never been a card, or no fit helps",
    "scale_changed": "Pots look larger or smaller than at calibration (zoom, raised shelf)",
    "no_trays": "No tray was found",
    # Of the tray
    "grid_doubtful": "The tray's grid fits the photo poorly",
    "grid_assumed": "The tray was placed by hand and cannot be made out, so it is taken not to have moved",
    "unassigned": "The tray's identity is in doubt; `chamberctl trays assign` settles it",
    "tray_emptied": "The tray's plants all vanished or shrank at once; a new experiment may have begun",
    # Of the plant
    "clipped": "The photo's edge cuts the plant, so sizes and counts are too low",
    "touching": "The plant touches a neighbour, so the border between them is an estimate",
    "several_plants": "More than one plant grows in the pot, so shapes and leaf counts are missing",
    "bolting": "Flower stalks were seen and left out of the rosette",
    "low_resolution": "The leaves are so few pixels each that the youngest are missed",
    "abrupt_change": "Since the last photo the area changed more than growth explains, or the pot looks new",
}
