"""From a photo to sightings, and from sightings to observations. No disk, clock or network."""
