"""Apply the configured settings, read them back, and warn of whatever lets photos differ from day to day."""

from collections.abc import Iterator
from typing import Any

import gphoto2 as gp

from chamberctl.daemon.alerts.book import Alert
from chamberctl.daemon.config import Camera

Widgets = dict[str, Any]

NOT_APPLIED = "camera_setting"
"""The kind of alert for a configured value that the camera does not have."""

_WIDGETS = {
    "image_format": ("imageformat", "imagequality"),
    "iso": ("iso",),
    "aperture": ("aperture", "f-number"),
    "shutter_speed": ("shutterspeed",),
    "white_balance": ("whitebalance",),
}
"""Canon's name for each key, then other makers'."""

_MUST_BE_MANUAL = {
    "autoexposuremode": ("exposure mode", "Turn the mode dial to M."),
    "focusmode": ("focus mode", "Focus once, then set the lens switch to MF."),
}
_MUST_NOT_BE_AUTO = {
    "iso": ("ISO", 'Set camera.iso, for example to "100".'),
    "whitebalance": ("white balance", 'Set camera.white_balance, for example to "Daylight".'),
}


def read_widgets(camera: Any) -> Widgets:
    def leaves(widget: Any) -> Iterator[Any]:
        if widget.get_type() in (gp.GP_WIDGET_WINDOW, gp.GP_WIDGET_SECTION):
            for child in widget.get_children():
                yield from leaves(child)
        else:
            yield widget

    return {widget.get_name(): widget for widget in leaves(camera.get_config())}


def value(widgets: Widgets, name: str) -> str:
    return str(widgets[name].get_value()).strip() if name in widgets else ""


def serial_numbers(widgets: Widgets) -> list[str]:
    """Canon has two: the one on the body, and a longer one."""
    return [number for name in ("eosserialnumber", "serialnumber") if (number := value(widgets, name))]


def apply_settings(camera: Any, config: Camera) -> tuple[Widgets, tuple[Alert, ...]]:
    """The settings as read back, and the warnings. A wrong setting never stops a photo."""
    widgets = read_widgets(camera)
    _set(camera, widgets, "capturetarget", "Internal RAM")
    wanted = {
        key: (next((name for name in names if name in widgets), ""), choice)
        for key, names in _WIDGETS.items()
        if (choice := getattr(config, key))
    }
    remedies = {key: _set(camera, widgets, name, choice) for key, (name, choice) in wanted.items()}
    if wanted:
        widgets = read_widgets(camera)
    wrong = [
        Alert(
            f"camera-{key}",
            NOT_APPLIED,
            f'camera.{key} is "{choice}", but the camera has "{value(widgets, name)}".',
            remedies[key],
        )
        for key, (name, choice) in wanted.items()
        if _plain(value(widgets, name)) != _plain(choice)
    ]
    return widgets, (*wrong, *_risks(widgets))


def _set(camera: Any, widgets: Widgets, name: str, choice: str) -> str:
    """Returns the remedy, should the value not take. An off-list value can crash the library."""
    widget = widgets.get(name)
    if widget is None or widget.get_type() not in (gp.GP_WIDGET_RADIO, gp.GP_WIDGET_MENU):
        return "This camera has no such setting: remove the key."
    choices = {_plain(offered): offered for offered in widget.get_choices()}
    if _plain(choice) not in choices:
        return f"With its mode dial on M, choose one of: {', '.join(choices.values())}."
    if not widget.get_readonly():
        widget.set_value(choices[_plain(choice)])
        try:
            camera.set_single_config(name, widget)
        except gp.GPhoto2Error as error:
            return f"It refused ({error}). Turn the mode dial to M."
    return "Turn the mode dial to M."


def _plain(choice: str) -> str:
    """One spelling for "f/8.0" and "8", and for the old and new names of Canon's formats."""
    plain = choice.lower().replace(" ", "").removeprefix("f/").removesuffix(".0")
    for size in ("large", "medium", "small"):
        plain = plain.replace(f"{size}finejpeg", size[0])
    return plain


def _risks(widgets: Widgets) -> Iterator[Alert]:
    automatic = {
        name: advice for name, advice in _MUST_BE_MANUAL.items() if value(widgets, name) not in ("", "Manual")
    } | {
        name: advice for name, advice in _MUST_NOT_BE_AUTO.items() if value(widgets, name).startswith("Auto")
    }
    for name, (what, remedy) in automatic.items():
        message = f'The camera\'s {what} is "{value(widgets, name)}", so photos will vary from day to day.'
        yield Alert(f"camera-automatic-{name}", "camera_automatic", message, remedy)
    if value(widgets, "batterylevel") == "Low":
        yield Alert(
            "camera-battery", "camera_battery", "The camera's battery is low.", "Use a mains adapter."
        )
