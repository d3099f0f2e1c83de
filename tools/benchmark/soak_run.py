"""The soak's days. The seed fixes what happens on each; where a kill lands also depends on the machine."""

import json
import logging
import random
import sys
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg

from chamberctl.daemon.camera.spool import sittings
from chamberctl.daemon.demo import calibrate_simulated, photograph
from chamberctl.daemon.store.chamber import Chamber
from chamberctl.daemon.store.times import stamp
from chamberctl.tools.benchmark.mosquitto import HOST, Mosquitto, Subscriber, wait_until
from chamberctl.tools.benchmark.soak_audit import audit
from chamberctl.tools.benchmark.soak_rig import Rig
from chamberctl.tools.benchmark.soak_world import set_clock, write_config
from chamberctl.tools.benchmark.stand_in import StandIn
from chamberctl.tools.synthetic.experiment import Experiment

log = logging.getLogger(__name__)

ZONE = "Europe/Berlin"
"""A year there has both clock changes."""
EXPERIMENT = Experiment(shape=(3, 3), trays=1, pitch_px=84, age_days=8, card=False)
SCENES = 12
"""Days of growth, shown over and over."""
MINUTE = timedelta(minutes=1)
MAX_IDLE_MB, MAX_GROWTH_MB = 100, 5

CURABLE = (
    *("crash", "truncated", "unplugged in download", "busy until reset", "off until power"),
    *("black", "empty", "busy", "hang"),
)
COSTS_THE_SLOT = ("disk full", "vanished", "down", "disk fills")


@dataclass(frozen=True)
class Day:
    trouble: str
    kills: int
    broker_up: bool


def plan(days: int, kills: int, rng: random.Random, *, mount: bool) -> list[Day]:
    """Kills end two thirds of the way, so that one process lives long enough to show any growth in memory."""
    grave = [trouble for trouble in (*COSTS_THE_SLOT, "late") if mount or "disk" not in trouble]
    troubles = grave * max(1, days // 90) + [
        t for _, t in zip(range(days // 4), cycle(CURABLE), strict=False)
    ]
    early = range(1, max(2 * days // 3, len(grave) + 2))
    # The service is started again after "down" and "late", so those belong with the kills.
    chosen: dict[int, str] = {}
    for trouble in troubles:
        among = early if trouble in grave else range(1, days - 1)
        chosen[rng.choice([day for day in among if day not in chosen])] = trouble
    killed = Counter(rng.choices([day for day in (0, *early) if chosen.get(day) not in grave], k=kills))
    outages = [(rng.randrange(1, days - length), length) for length in (days // 12 + 1, *[2] * (days // 45))]
    down = {start + offset for start, length in outages for offset in range(length)}
    return [Day(chosen.get(day, ""), killed[day], day not in down) for day in range(days)]


@cache
def _scene(day: int) -> bytes:
    return photograph(EXPERIMENT, day)


class Soak:
    def __init__(self, scratch: Path, broker: Mosquitto, seed: int, *, mount: bool) -> None:
        self._scratch, self._broker, self._rng = scratch, broker, random.Random(seed)
        self.camera = StandIn.create(scratch / "camera", _scene(0))
        self.rig = Rig(scratch, self.camera, mount=mount)
        self._job_s = 1.0
        camera = {"retry_seconds": 0, "timeout_seconds": 10, "image_format": "RAW + L"}
        sections: dict[str, dict[str, Any]] = {
            "schedule": {"timezone": ZONE},
            "camera": camera | {"power_cycle_command": self.camera.power_cycle_command},
            "mqtt": {"host": HOST, "port": broker.port},
        }
        write_config(self.rig.folder, "soak", sections)
        with Chamber(self.rig.folder, create=True) as chamber:
            calibrate_simulated(chamber, EXPERIMENT)
            self.first_noon = datetime(2027, 1, 4, 12, tzinfo=chamber.zone)

    def live(self, number: int, day: Day) -> str:
        """Returns the day's slot."""
        rig, slot = self.rig, (self.first_noon + timedelta(days=number)).astimezone(UTC)
        if day.broker_up != self._broker.is_up:
            (self._broker.start if day.broker_up else self._broker.stop)()
        scene = _scene(number % SCENES)
        black = [simplejpeg.encode_jpeg(np.zeros((64, 64, 3), np.uint8))] * (day.trouble == "black")
        self.camera.show(*black, scene)
        self.camera.plan(*[day.trouble] * (day.trouble in (*CURABLE, "vanished") and not black))
        if day.trouble in ("down", "late"):
            rig.kill(children=True)
        if day.trouble == "disk full":
            rig.set_disk(full=True)
        set_clock(self._scratch, slot + {"down": 90, "late": 20}.get(day.trouble, 0) * MINUTE)
        rig.start()
        started = time.monotonic()
        for _ in range(day.kills):
            time.sleep(self._rng.uniform(0, self._job_s))
            rig.kill(children=self._rng.random() < 2 / 3)
            rig.start()
        if day.trouble == "disk fills":
            time.sleep(self._rng.uniform(0, self._job_s / 2))
            rig.set_disk(full=True)
        self._see_out(slot, day.trouble)
        if not day.trouble and not day.kills:
            self._job_s = (self._job_s + time.monotonic() - started) / 2
        return stamp(slot)

    def _see_out(self, slot: datetime, trouble: str) -> None:
        rig = self.rig
        if trouble in COSTS_THE_SLOT and trouble != "down":
            wait_until(lambda: rig.count(f"photo for {stamp(slot)}"), f"a try at {slot}")
        if "disk" in trouble:
            time.sleep(self._job_s)  # For the analysis to meet the full disk too.
        if trouble in COSTS_THE_SLOT:
            set_clock(self._scratch, slot + 90 * MINUTE)
        if "disk" in trouble:
            time.sleep(self._job_s)
            rig.set_disk(full=False)
            set_clock(self._scratch, slot + 180 * MINUTE)

        def finished() -> bool:
            pending = "SELECT 1 FROM frames WHERE state = 'pending'"
            sql = f"SELECT 1 FROM slots WHERE time = ? AND NOT EXISTS ({pending})"
            return not sittings(rig.folder) and bool(rig.value(sql, stamp(slot)))

        wait_until(finished, f"the work of {slot}")


def run(scratch: Path, days: int, kills: int, seed: int, mount: bool) -> dict[str, Any]:
    year = plan(days, kills, random.Random(seed), mount=mount)
    with Mosquitto(scratch / "broker") as broker, Subscriber(broker) as subscriber:
        soak = Soak(scratch, broker, seed, mount=mount)
        rig, slots, memory = soak.rig, [], []
        with rig.running():
            for number, day in enumerate(year):
                slots.append(soak.live(number, day))
                memory.append(rig.memory_mb())
                log.info("Day %d: %s, %.0f MB", number + 1, day, memory[-1])
            wait_until(lambda: rig.value("SELECT count(*) FROM outbox") == 0, "the outbox to empty")
            exit_code = rig.stop()
        heard = subscriber.catch_up()
    excused = [slot for slot, day in zip(slots, year, strict=True) if day.trouble in COSTS_THE_SLOT]
    with Chamber(rig.folder) as chamber:
        totals, faults = audit(chamber, soak.camera.exposed(), heard, slots, excused)
    settled = memory[3 * days // 4 :]
    faults |= {
        "tracebacks": rig.count("Traceback"),
        "unclean stops": int(exit_code != 0),
        "memory over its limits": int(max(memory) > MAX_IDLE_MB or settled[-1] - settled[0] > MAX_GROWTH_MB),
    }
    return {
        "days": days,
        "kills": rig.kills,
        "days without a broker": sum(not day.broker_up for day in year),
        "troubles": Counter(day.trouble for day in year if day.trouble),
        "service MB": {
            "highest": round(max(memory), 1),
            "start of last quarter": round(settled[0], 1),
            "end": round(settled[-1], 1),
        },
        **totals,
        "faults": faults,
    }


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    folder, *numbers = json.loads(sys.argv[1])
    try:
        result = run(Path(folder), *numbers)
    except TimeoutError:
        sys.stderr.write(Path(folder, "service.log").read_text()[-5000:])
        raise
    print(json.dumps(result, indent=2))
    sys.exit(any(result["faults"].values()))
