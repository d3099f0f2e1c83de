"""Every scalar trait, under the one name it has in SQL, CSV, JSON, MQTT and the docs.

Light commands import this module, so it imports neither numpy nor OpenCV.
"""

from dataclasses import dataclass, replace

FOURIER_LENGTH = 1024
"""512 real and then 512 imaginary parts, as in Taghavi Namin et al. 2018."""

GLCM_ANGLES = (0, 45, 90, 135)
"""Degrees anticlockwise from the image's x axis."""


@dataclass(frozen=True)
class Trait:
    name: str
    unit: str
    """Empty for a pure number."""
    formula: str
    plantcv: str | None = None
    """The nearest PlantCV trait, if there is one."""
    integer: bool = False
    linked: bool = False
    """Computed from the plant's past, not from one photo."""
    single_plant: bool = False
    """Meaningless, and so missing, when several plants share the pot."""


def _shape(name: str, unit: str, formula: str, plantcv: str | None = None) -> Trait:
    return Trait(name, unit, formula, plantcv, single_plant=True)


def _with_millimetres(trait: Trait) -> tuple[Trait, Trait]:
    unit, factor = ("mm2", "mm per px squared") if trait.unit == "px2" else ("mm", "mm per px")
    name = trait.name.removesuffix("px") + unit
    return trait, replace(trait, name=name, unit=unit, formula=f"{trait.name} x {factor}", integer=False)


_SIZES = (
    Trait("area_px", "px2", "Pixels of foliage that belong to the pot", "area", integer=True),
    _shape(
        "hull_area_px", "px2", "Pixels whose centres lie in the foliage's convex hull", "convex_hull_area"
    ),
    _shape(
        "perimeter_px",
        "px",
        "Length of all outlines, holes included, jumps between detached leaves not (Crofton's formula)",
        "perimeter",
    ),
    _shape("diameter_px", "px", "Greatest distance across the convex hull", "longest_path"),
    _shape(
        "ellipse_length_px",
        "px",
        "Major axis of the ellipse with the foliage's second moments",
        "ellipse_major_axis",
    ),
    _shape("ellipse_width_px", "px", "Minor axis of that ellipse", "ellipse_minor_axis"),
    _shape("area_per_perimeter_px", "px", "Area / perimeter: the 'roundness' of Taghavi Namin et al."),
)

_RATIOS = (
    _shape("circularity", "", "4 pi area / perimeter squared, at most 1 (a disc): roundness free of size"),
    _shape("compactness", "", "Area / hull area", "solidity"),
    _shape(
        "ellipse_eccentricity",
        "",
        "sqrt(1 - (ellipse width / ellipse length) squared): 0 for a disc",
        "ellipse_eccentricity",
    ),
    _shape(
        "hull_axis_ratio",
        "",
        "Major / minor axis of the convex hull, 1 for a disc: the 'eccentricity' of Taghavi Namin et al.",
    ),
    _shape("extent", "", "Area / area of the bounding box along the image's axes"),
)

_COUNTS = (
    Trait("leaf_count", "leaves", "Leaves visible in this photo", integer=True, single_plant=True),
    Trait("leaf_count_sd", "leaves", "Standard deviation of the error of leaf_count", single_plant=True),
    Trait("plant_count", "plants", "Separate plants in the pot", integer=True),
)

_COLOURS = (
    *(
        Trait(f"{channel}_{statistic}", "0-255", f"{word} sRGB {channel} value", integer=statistic != "mean")
        for statistic, word in (("mean", "Mean"), ("max", "Greatest"), ("min", "Least"))
        for channel in ("red", "green", "blue")
    ),
    Trait("hue_mean_deg", "deg", "Plain mean of HSV hue; misleading for red and purple, where hue wraps"),
    Trait(
        "hue_circular_mean_deg",
        "deg",
        "Direction of the mean of HSV hue as unit vectors",
        "hue_circular_mean",
    ),
    Trait("saturation_mean", "0-1", "Mean HSV saturation", "saturation_mean"),
    Trait("value_mean", "0-1", "Mean HSV value", "value_mean"),
    Trait("greenness", "", "Green chromatic coordinate: green_mean / (red_mean + green_mean + blue_mean)"),
    Trait("green_fraction", "0-1", "Share of the foliage that is green: hue from 60 to under 210 degrees"),
    Trait(
        "purple_fraction",
        "0-1",
        "Share of the foliage that is neither green nor senescent: red, purple or dark brown",
    ),
    Trait(
        "senescent_fraction",
        "0-1",
        "Share of the foliage that is yellow or tan: hue from 20 to under 60 degrees, value 0.3 or more",
    ),
)

_TEXTURES = tuple(
    Trait(f"glcm_{name}_{angle}", "", f"{formula}, for neighbours at {angle} degrees")
    for name, formula in (
        ("energy", "sqrt(sum of p(i, j) squared)"),
        ("contrast", "Sum of p(i, j) (i - j) squared"),
        ("homogeneity", "Sum of p(i, j) / (1 + (i - j) squared)"),
    )
    for angle in GLCM_ANGLES
)

_LINKED = (
    Trait(
        "relative_growth_rate",
        "1/day",
        "Change in ln area per day since the plant's latest measurement at least 18 hours earlier",
        linked=True,
    ),
    Trait(
        "leaf_count_steady",
        "leaves",
        "leaf_count steadied over the plant's past days by a Kalman filter",
        linked=True,
        single_plant=True,
    ),
    Trait(
        "leaf_emergence_rate",
        "leaves/day",
        "New leaves per day, from that filter",
        linked=True,
        single_plant=True,
    ),
)

TRAITS: tuple[Trait, ...] = (
    *(form for size in _SIZES for form in _with_millimetres(size)),
    *_RATIOS,
    *_COUNTS,
    *_COLOURS,
    *_TEXTURES,
    *_LINKED,
)

MEASURED_TRAITS = tuple(trait.name for trait in TRAITS if not trait.linked)
"""The names of those that one photo gives."""
