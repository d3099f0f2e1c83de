"""Home Assistant's MQTT device discovery: one device for the chamber."""

import hashlib
import json
from typing import Any

from chamberctl.daemon.publish import outbox
from chamberctl.daemon.publish.topics import encode, topic
from chamberctl.daemon.store.chamber import Chamber

BIRTH_TOPIC = "homeassistant/status"
"""Home Assistant says `online` here when it wants the discovery messages again."""

Component = dict[str, Any]

_STATUS_SENSORS: dict[str, Component] = {
    "last_capture": {"name": "Last capture", "device_class": "timestamp"},
    "next_capture": {"name": "Next capture", "device_class": "timestamp"},
    "plants": {"name": "Plants", "state_class": "measurement"},
    "alerts": {"name": "Alerts", "state_class": "measurement"},
    "delta_e": {"name": "Colour error", "state_class": "measurement", "entity_category": "diagnostic"},
    "backlog": {"name": "Backlog", "state_class": "measurement", "entity_category": "diagnostic"},
    "disk_free_gb": {
        "name": "Free disk",
        "device_class": "data_size",
        "unit_of_measurement": "GB",
        "entity_category": "diagnostic",
    },
}


def queue_discovery(chamber: Chamber, *, again: bool = False) -> None:
    """Queue the device if it has changed, or `again`. Call it in a transaction."""
    # Home Assistant allows fewer characters in an id than a chamber's name may have.
    device = f"chamberctl_{_key(chamber.name)}"
    name = f"homeassistant/device/{device}/config"
    if chamber.config.mqtt.home_assistant == "off":
        outbox.clear(chamber, name)
        return
    components = {key: {**part, "unique_id": f"{device}_{key}"} for key, part in _components(chamber).items()}
    config = {
        "device": {"identifiers": [device], "name": chamber.name, "model": "Growth chamber"},
        "origin": {"name": "chamberctl"},
        "availability_topic": topic(chamber.name, "available"),
        "qos": 1,
        "components": components,
    }
    former = outbox.retained(chamber, name)
    gone = sorted(json.loads(former)["components"].keys() - components) if former else []
    if gone:
        # An entity is removed by naming it once with nothing but its platform.
        farewells = {key: {"platform": "sensor"} for key in gone}
        outbox.retain(chamber, name, encode({**config, "components": components | farewells}))
    if again and former == encode(config):
        outbox.queue_latest(chamber, name, former)
    outbox.retain(chamber, name, encode(config))


def _components(chamber: Chamber) -> dict[str, Component]:
    components = {
        key: _sensor(topic(chamber.name, "status"), key) | sensor for key, sensor in _STATUS_SENSORS.items()
    }
    components["overview"] = {
        "platform": "image",
        "name": "Overview",
        "image_topic": topic(chamber.name, "overview"),
        "content_type": "image/jpeg",
    }
    if chamber.config.mqtt.home_assistant == "plants":
        plants = {name: json.loads(text) for name, text in outbox.retained_under(chamber, "plant").items()}
        scaled = any(plant["area_mm2"] is not None for plant in plants.values())
        area = ("area_mm2", "mm²") if scaled else ("area_px", "px")
        for name, plant in sorted(plants.items()):
            for word, (trait, unit) in (("area", area), ("leaves", ("leaf_count", "leaves"))):
                components[f"{_key(name)}_{trait}"] = _sensor(name, trait) | {
                    "name": f"{plant['tray']} {plant['cell']} {word}",
                    "unit_of_measurement": unit,
                    "state_class": "measurement",
                }
    return components


def _sensor(state_topic: str, field: str) -> Component:
    return {
        "platform": "sensor",
        "state_topic": state_topic,
        "value_template": f"{{{{ value_json.{field} }}}}",
    }


def _key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
