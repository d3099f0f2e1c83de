import re
from dataclasses import is_dataclass
from datetime import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chamberctl.daemon.config import Config, example_config, load_config
from chamberctl.daemon.config_rules import Mistake, build
from chamberctl.models.errors import ChamberError

KEYS = [
    (name, key)
    for name, section in Config.__annotations__.items()
    if is_dataclass(section)
    for key in section.__annotations__
]


def load(folder, text, encoding="utf-8"):
    (folder / "chamber.toml").write_bytes(text.encode(encoding))
    return load_config(folder)


@pytest.mark.parametrize("written", ['["9:00"]', '"09:00"', "[09:00:00]", '[" 09:00:00 "]'])
def test_a_time_is_taken_as_people_write_it(tmp_path, written):
    assert load(tmp_path, f"[schedule]\r\nat = {written}\r\n", "utf-8-sig").schedule.at == (time(9),)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[mqtt]\nhots = 'a'", "mqtt.hots is not a setting. Did you mean mqtt.host?"),
        ("[Schedule]", "Did you mean schedule?"),
        ("host = 'a'", "Move host under [mqtt]"),
        ("[mqtt]\nname = 'a'", "Move name to the top"),
        ("mqtt = 'localhost'", "write [mqtt]"),
        ("[mqtt]\nport = 1884", "mqtt.host is missing"),
        ("[mqtt]\nhost = 'a'\nport = '1883'", 'mqtt.port is "1883", but must be a whole number'),
        ("[mqtt]\nhost = 'a'\nport = true", "mqtt.port is true"),
        ("[mqtt]\nhost = 'a:1883'", "the port has its own key"),
        ("[mqtt]\nhost = 'a'\ntls = false\nca_file = 'c'", "mqtt.tls is false"),
        ("[schedule]\nat = ['1:00 PM']", "24-hour times"),
        ("[schedule]\nat = ['24:00']", "schedule.at"),
        ("[schedule]\nat = []", "schedule.at"),
        ("[schedule]\nat = ['12:00']\nevery_minutes = 5", "Remove one of them"),
        ("[schedule]\ntimezone = 'canbera'", 'Did you mean "Australia/Canberra"?'),
        ("[schedule]\ntimezone = 'Europe'", "schedule.timezone"),
        ("[schedule]\nlate_minutes = nan", "schedule.late_minutes"),
        ("[alerts]\ncommand = 'mail -s x me'", "a list of a program and its arguments"),
        ("name = 'a/#'", "name is"),
        ("name = \N{LEFT DOUBLE QUOTATION MARK}a\N{RIGHT DOUBLE QUOTATION MARK}", "line 1"),
        ("#" * 200_000, "over 100 kB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_names_the_key_and_the_remedy(tmp_path, text, said):
    with pytest.raises(ChamberError, match=re.escape(said)):
        load(tmp_path, text)


def test_utf16_is_named_as_the_cause(tmp_path):
    with pytest.raises(ChamberError, match="UTF-8"):
        load(tmp_path, "name = 'a'", "utf-16")


@pytest.mark.parametrize("line", ["password = 'hunter2'", "host = 'mqtt://me:hunter2@broker'"])
def test_a_password_in_the_wrong_place_is_not_repeated(tmp_path, line):
    with pytest.raises(ChamberError, match="mqtt") as raised:
        load(tmp_path, f"[mqtt]\n{line}")
    assert "hunter2" not in str(raised.value)


def test_the_example_is_valid_with_every_key_in_use_and_states_the_true_defaults(tmp_path):
    example = example_config("gc1", "Europe/Berlin")
    plain = load(tmp_path, example)
    full = load(tmp_path, re.sub(r"^# (\w+ = )", r"\1", example.replace('at = ["12:00"]', ""), flags=re.M))
    assert (plain.name, plain.schedule.timezone, plain.mqtt.host) == ("gc1", "Europe/Berlin", None)
    for section, key in KEYS:
        default = getattr(getattr(Config(), section), key)
        assert not default or getattr(getattr(full, section), key) == default


@pytest.mark.parametrize(("section", "key"), KEYS)
def test_every_key_is_in_the_example_and_the_manual(section, key):
    assert f"{key} = " in example_config("a", "UTC")
    assert f"`{section}.{key}`" in (Path(__file__).parents[2] / "docs/configuration.md").read_text()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.sampled_from([key for key in KEYS if key[1] != "timezone"]),
    st.recursive(
        st.text() | st.integers() | st.floats() | st.booleans() | st.times() | st.dates(),
        lambda values: st.lists(values) | st.dictionaries(st.text(), values),
        max_leaves=4,
    ),
)
def test_any_value_is_accepted_or_explained(where, value):
    section, key = where
    try:
        said = repr(build(Config, {section: {key: value}}))
    except Mistake as mistake:
        said = str(mistake)
    assert section in said
