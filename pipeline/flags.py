"""Every flag that a row can carry, and what it means."""

FLAGS = {
    # Of the photo
    "late": "Taken after its slot, within the allowed window",
    "poor_photo": "Darker, more blurred or more blocked than the day before, and no retake was better",
    "settings_differ": "The camera did not take a configured setting",
    "no_card": "No usable colour card: the calibration's colour fit was used",
    "colour_uncorrected": "No colour fit helps, or there has never been a card: colours are the camera's",
    "scale_changed": "Pots look larger or smaller than at calibration (zoom, raised shelf)",
    "no_trays": "No tray was found",
    # Of the tray
    "grid_doubtful": "The tray's grid fits the photo poorly",
    "unassigned": "The tray's identity is in doubt; `chamberctl trays assign` settles it",
    "tray_emptied": "The tray's plants all vanished or shrank at once; a new experiment may have begun",
    # Of the plant
    "clipped": "The photo's edge cuts the plant, so sizes and counts are too low",
    "touching": "The plant touches a neighbour, so the border between them is an estimate",
    "several_plants": "More than one plant grows in the pot, so shapes and leaf counts are missing",
    "bolting": "Flower stalks were seen and left out of the rosette",
    "abrupt_change": "The area changed more than growth explains since the last photo",
}
