"""Publishing, against a real Mosquitto."""

import json
import logging
import shutil
import sqlite3
import subprocess
import tomllib
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import unquote

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from chamberctl.daemon import overview
from chamberctl.daemon.alerts.book import Alert, active_alerts, set_alerts
from chamberctl.daemon.publish import outbox
from chamberctl.daemon.publish.frame import queue_frame
from chamberctl.daemon.publish.publisher import Publisher, publish_once
from chamberctl.daemon.publish.topics import encode, level
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.pipeline.flags import FLAGS
from chamberctl.pipeline.trait_registry import TRAITS
from chamberctl.tools.benchmark.mosquitto import HOST, free_port
from chamberctl.tools.benchmark.soak_world import write_config
from support.broker import (
    Mosquitto,
    Subscriber,
    certificate,
    mqtt_section,
    payloads,
    retained,
    wait_until,
)
from support.service import HOUR, NOON
from support.stored import LABELS, POTS, add_event, add_photo, healthy, stored_chamber

SCHEMAS = Path(outbox.__file__).with_name("schemas")
DASHBOARDS = Path(__file__).parents[2] / "docs/dashboards"
FIRST = f"chamber/gc1/plant/{LABELS[0]}"
DRY = Alert("dry/1", "stalled", "It has stalled.", "Water it.")


@pytest.fixture(autouse=True)
def small_overview(monkeypatch):
    """These frames have rows and no pictures. test_daily_job.py receives a real overview."""
    monkeypatch.setattr(overview, "overview_jpeg", lambda _, frame_id: bytes(5000) + b"%d" % frame_id)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "broker") as broker:
        yield broker


def connected(tmp_path, broker, name="gc1", **keys):
    if not (tmp_path / name).exists():
        stored_chamber(tmp_path / name, name).close()
    write_config(tmp_path / name, name, {"mqtt": mqtt_section(broker, **keys)})
    return Chamber(tmp_path / name)


@pytest.fixture
def chamber(tmp_path, broker):
    with connected(tmp_path, broker) as chamber:
        yield chamber


def shoot(chamber, day, *arguments, **options):
    frame_id = add_photo(chamber, day, *arguments, source="camera", **options)
    requeue(chamber, frame_id)
    return frame_id


def requeue(chamber, frame_id):
    with chamber.transaction():
        queue_frame(chamber, frame_id)


def trays_retained(chamber, broker):
    assert publish_once(chamber, NOON) == []
    return {topic.split("/")[3] for topic in retained(broker) if "/plant/" in topic}


@contextmanager
def publishing(chamber, now=lambda: NOON):
    publisher = Publisher(chamber.folder, now)
    publisher.start()
    try:
        yield publisher
    finally:
        publisher.stop()
        publisher.join()


def drained(chamber):
    wait_until(lambda: outbox.backlog(chamber) == 0, "an empty outbox")


def schema(kind):
    return json.loads((SCHEMAS / f"{kind}.json").read_text())


def test_real_messages_fit_their_schemas(chamber, broker):
    def pot(tray, cell, day):
        return "empty" if cell == "A2" else healthy(tray, cell, day, flags="touching" * (cell == "A1"))

    with Subscriber(broker) as subscriber:
        shoot(chamber, 0, pot)
        set_alerts(chamber, "plants", [DRY], NOON)
        publish_once(chamber, NOON)
        messages = subscriber.catch_up()
    for kind, count in (("plant", 38), ("alert", 1), ("status", 1)):
        validator = jsonschema.Draft202012Validator(schema(kind))
        assert len(payloads(messages, kind)) == count
        for payload in payloads(messages, kind):
            validator.validate(payload)
    touching, empty = (json.loads(retained(broker)[f"{FIRST}/{cell}"]) for cell in ("A1", "A2"))
    assert (touching["touching"], touching["late"], touching["time"]) == (1, 0, "2026-03-01T12:00:00Z")
    assert touching["area_px"] == healthy(LABELS[0], "A1", 0)["area_px"]
    assert (empty["holds"], empty["area_px"], empty["touching"]) == ("empty", None, 0)
    assert {*FLAGS, *(trait.name for trait in TRAITS)} < touching.keys()
    assert payloads(messages, "status")[0]["plants"] == 36


def test_nothing_is_queued_without_a_broker_even_once_there_is_one(tmp_path, broker):
    with stored_chamber(tmp_path / "gc1") as chamber:
        old, _ = shoot(chamber, 0), shoot(chamber, 1)
        set_alerts(chamber, "plants", [DRY], NOON)
    with connected(tmp_path, broker) as chamber:
        requeue(chamber, old)
        assert outbox.backlog(chamber) == 0


def test_weeks_of_outage_and_a_restart_lose_nothing_and_keep_the_order(chamber, broker):
    with Subscriber(broker) as subscriber:
        broker.stop()
        time = NOON
        with publishing(chamber, lambda: time) as publisher:
            for day in range(21):
                shoot(chamber, day)
            assert publisher.alerts is None
            wait_until(lambda: publisher._down_since, "the outage to be noticed")
            time = NOON + HOUR
            assert "cannot be reached" in wait_until(lambda: publisher.alerts, "the alert")[0].message
        queued = [tuple(row) for row in chamber.rows("SELECT topic, payload FROM outbox ORDER BY id")]
        with publishing(chamber) as publisher:
            broker.start()
            drained(chamber)
            wait_until(lambda: publisher.alerts == [], "the alert to clear")
            assert retained(broker)["chamber/gc1/available"] == b"online"
        states = ("chamber/gc1/available", "chamber/gc1/status")
        assert [(m.topic, m.payload) for m in subscriber.catch_up() if m.topic not in states] == queued
    assert len(queued) == 21 * 38 + 1
    assert retained(broker)["chamber/gc1/available"] == b"offline"


def test_a_frame_goes_out_once_and_an_older_one_never_replaces_a_newer(chamber, broker):
    older = add_photo(chamber, 0, source="camera")
    with Subscriber(broker) as subscriber:
        newer = shoot(chamber, 1)
        for frame_id in (older, newer, older):
            requeue(chamber, frame_id)
        publish_once(chamber, NOON)
        ids = [plant["id"] for plant in payloads(subscriber.catch_up(), "plant")]
    assert len(ids) == 2 * 38
    assert json.loads(retained(broker)[f"{FIRST}/A1"])["day"] == "2026-03-02"


def test_topics_are_cleared_when_their_plants_are_over(chamber, broker):
    shoot(chamber, 0, trays=[*LABELS, 7, None])
    assert trays_retained(chamber, broker) == {*LABELS, "tray-7"}
    chamber.connection.executescript("UPDATE trays SET first_label = 'T7' WHERE id = 7")
    add_event(chamber, LABELS[0], "B2", 1, "harvested")
    shoot(chamber, 1, lambda *pot: "empty" if pot[1] in ("B2", "B3") else healthy(*pot), [LABELS[0], 7])
    assert trays_retained(chamber, broker) == {*LABELS, "T7"}  # The second is only away.
    assert {t.split("/")[4] for t in retained(broker) if t.startswith(FIRST)} == set(POTS) - {"B2"}
    shoot(chamber, 5, trays=[LABELS[0], 7])
    assert trays_retained(chamber, broker) == {LABELS[0], "T7"}
    chamber.connection.executescript("UPDATE experiments SET ended_on = '2026-03-06'")
    shoot(chamber, 6, trays=[LABELS[0]], experiment=None)
    assert trays_retained(chamber, broker) == set()


def test_an_alert_is_retained_while_it_lasts_and_fires_once(chamber, broker):
    topic = "chamber/gc1/alert/dry%2F1"
    with Subscriber(broker, "chamber/gc1/alert/+") as subscriber:
        for hours in range(3):
            set_alerts(chamber, "plants", [DRY], NOON + hours * HOUR)
        set_alerts(chamber, "other", [], NOON)
        publish_once(chamber, NOON)
        assert json.loads(retained(broker)[topic])["since"] == "2027-03-01T12:00:00Z"
        set_alerts(chamber, "plants", [], NOON)
        publish_once(chamber, NOON)
        wait_until(lambda: len(subscriber.messages) >= 2, "both messages")
        assert [bool(message.payload) for message in subscriber.messages] == [True, False]
    assert topic not in retained(broker)
    assert not active_alerts(chamber)


def test_odd_labels_and_several_chambers_never_share_a_topic(tmp_path, broker):
    odd = ["a/b", "a%2Fb", "a+b", "#", "$SYS", "Tablett Nr. 1 \N{LATIN SMALL LETTER U WITH DIAERESIS}"]
    for name in ("gc.1", "gc_1"):
        with connected(tmp_path, broker, name, home_assistant="chamber") as chamber:
            shoot(chamber, 0, trays=odd)
            publish_once(chamber, NOON)
    found = retained(broker)
    plants = {topic: json.loads(payload) for topic, payload in found.items() if "/plant/" in topic}
    assert len(plants) == 2 * len(odd) * len(POTS)
    assert all(unquote(topic.split("/")[3]) == plant["tray"] for topic, plant in plants.items())
    assert sum(topic.startswith("homeassistant/device/") for topic in found) == 2


@settings(derandomize=True, deadline=None)
@given(st.text(min_size=1))
def test_any_text_is_one_topic_level_that_can_be_read_back(text):
    assert not set(level(text)) & set("/+#$\0 ")
    assert unquote(level(text)) == text


def test_json_has_no_nan():
    assert encode({"a": float("nan"), "b": float("inf")}) == b'{"a":null,"b":null}'


@pytest.mark.parametrize(
    ("setting", "denied", "reason"),
    [
        ("acl_file {}", f"{FIRST}/A1", "Not authorized"),
        ("max_packet_size 4000", "chamber/gc1/overview", "large"),
    ],
)
def test_a_denied_message_is_reported_and_kept_while_others_pass(tmp_path, setting, denied, reason):
    (tmp_path / "acl").write_text(f"topic deny {denied}\ntopic readwrite #\n")
    with (
        Mosquitto(tmp_path / "b", setting.format(tmp_path / "acl")) as broker,
        connected(tmp_path, broker) as chamber,
    ):
        shoot(chamber, 0)
        shoot(chamber, 1)
        (alert,) = publish_once(chamber, NOON)
        assert denied in alert.message
        assert reason in alert.message
        assert {row["topic"] for row in chamber.rows("SELECT topic FROM outbox")} == {denied}
        broker.stop()
        broker.settings = ()
        broker.start()
        assert publish_once(chamber, NOON) == []
        assert outbox.backlog(chamber) == 0
        assert denied in retained(broker)


def test_with_the_store_locked_messages_go_out_once_and_the_trouble_is_told(chamber, broker):
    shoot(chamber, 0, trays=LABELS[:1])
    topic = "chamber/gc1/alert/store"
    with Subscriber(broker) as subscriber, closing(sqlite3.connect(chamber.folder / "chamber.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with publishing(chamber) as publisher:
            publisher.unstored = Alert("store", "store", "Locked.", "Unlock it.", "2027-03-01T12:00:00Z")
            wait_until(lambda: publisher.alerts == [] and topic in retained(broker), "the alert")
        assert len(payloads(subscriber.catch_up(), "plant")) == len(POTS)
    with publishing(chamber):
        wait_until(lambda: topic not in retained(broker), "the next service to clear it")
        drained(chamber)


@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket")  # paho drops it when a handshake fails.
def test_tls_verifies_the_broker_and_can_show_a_client_certificate(tmp_path):
    (ca, _), (stranger, _) = certificate(tmp_path, "ca"), certificate(tmp_path, "stranger")
    server, client = certificate(tmp_path, "server", "ca"), certificate(tmp_path, "client", "ca")
    lines = f"cafile {ca}", f"certfile {server[0]}", f"keyfile {server[1]}", "require_certificate true"
    ours = {"ca_file": ca, "cert_file": client[0], "key_file": client[1]}
    with Mosquitto(tmp_path / "broker", *lines) as broker:

        def trouble(**keys):
            with connected(tmp_path, broker, **keys) as chamber:
                return " ".join(alert.message for alert in publish_once(chamber, NOON))

        assert trouble(**ours) == ""
        assert "CERTIFICATE_VERIFY_FAILED" in trouble(tls=True)
        assert "CERTIFICATE_VERIFY_FAILED" in trouble(**ours | {"ca_file": stranger})
        assert "TLS" in trouble(ca_file=ca)
        assert "TLS" in trouble()
        assert "PEM" in trouble(ca_file="missing.pem")


def test_a_password_comes_from_a_file_or_credential_and_shows_nowhere(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "me", "hunter 2"], check=True)
    secret = tmp_path / "secret"
    with (
        Mosquitto(tmp_path / "broker", f"password_file {tmp_path / 'users'}") as broker,
        connected(tmp_path, broker, username="me", password_file=str(secret)) as chamber,
    ):
        assert "mqtt.password_file" in publish_once(chamber, NOON)[0].message
        secret.write_text("hunter 3\n")
        (alert,) = publish_once(chamber, NOON)
        assert "refused the connection" in alert.message
        secret.write_bytes(b"\xef\xbb\xbfhunter 2\r\n")
        assert publish_once(chamber, NOON) == []
        secret.rename(tmp_path / "mqtt-password")
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
        assert publish_once(chamber, NOON) == []
        assert "hunter" not in alert.text + caplog.text + repr(chamber.config)


def test_home_assistant_gets_one_device_again_on_request_and_loses_finished_plants(tmp_path, broker):
    with (
        connected(tmp_path, broker, home_assistant="plants") as chamber,
        Subscriber(broker, "homeassistant/device/+/config") as home,
        publishing(chamber),
    ):

        def configs(count):
            wait_until(lambda: len(home.messages) >= count, "discovery")
            return [json.loads(message.payload) for message in home.messages]

        (bare,) = configs(1)
        shoot(chamber, 0)
        full = configs(2)[1]
        home.client.publish("homeassistant/status", "online")
        assert configs(3)[2] == full
        found = retained(broker)
        shoot(chamber, 9, trays=LABELS[:1])
        farewell, final = configs(5)[3:]
    parts = full["components"].values()
    assert len(parts) == len(bare["components"]) + 2 * 38 == len({part["unique_id"] for part in parts})
    for part in parts:
        if part["platform"] == "sensor":
            field = part["value_template"].removeprefix("{{ value_json.").removesuffix(" }}")
            assert field in json.loads(found[part["state_topic"]])
    assert list(farewell["components"].values()).count({"platform": "sensor"}) == 38
    assert len(final["components"]) == len(parts) - 38


def test_the_telegraf_snippet_names_only_topics_and_keys_that_are_sent(chamber, broker):
    shoot(chamber, 0)
    publish_once(chamber, NOON)
    found = retained(broker)
    for consumer in tomllib.loads((DASHBOARDS / "telegraf.conf").read_text())["inputs"]["mqtt_consumer"]:
        payload = next(json.loads(found[t]) for t in found if topic_matches_sub(consumer["topics"][0], t))
        keys = {
            *consumer["tag_keys"],
            *consumer["json_string_fields"],
            consumer.get("json_time_key", "chamber"),
        }
        assert keys <= payload.keys()


@pytest.mark.skipif(not shutil.which("node-red"), reason="node-red is not on the PATH")
def test_the_node_red_flow_shows_two_chambers_and_forgets_what_is_over(tmp_path, chamber, broker):
    flow, port = json.loads((DASHBOARDS / "node-red.json").read_text()), free_port()
    next(node for node in flow if node["type"] == "mqtt-broker").update(broker=HOST, port=broker.port)
    (tmp_path / "flows.json").write_text(json.dumps(flow))
    options = {"uiHost": HOST, "uiPort": port, "disableEditor": True, "telemetry": {"enabled": False}}
    (tmp_path / "settings.js").write_text(f"module.exports = {json.dumps(options)}")

    def page():
        with suppress(ConnectionError), closing(HTTPConnection(HOST, port)) as connection:
            connection.request("GET", "/chambers")
            return connection.getresponse().read().decode()
        return ""

    with connected(tmp_path, broker, "gc2") as other:
        shoot(other, 0, trays=["<b>"])
        publish_once(other, NOON)
    shoot(chamber, 0)
    set_alerts(chamber, "plants", [DRY], NOON)
    command = ["node-red", "--userDir", tmp_path, "--settings", tmp_path / "settings.js", "flows.json"]
    with publishing(chamber), subprocess.Popen(command) as node_red:
        try:
            wanted = ("<h1>gc1 online", "<h1>gc2", "38 plants", DRY.text, "<td>&lt;b&gt;<td>A1")
            wait_until(lambda: all(words in page() for words in wanted), "the page")
            wait_until(lambda: page().count("<tr><td>") == 3 * len(POTS), "every plant")
            assert f"<td>{healthy(LABELS[0], 'A1', 0)['area_px']}<td>" in page()
            set_alerts(chamber, "plants", [], NOON)
            wait_until(lambda: DRY.text not in page(), "the alert to go")
        finally:
            node_red.terminate()
