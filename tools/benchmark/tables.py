"""Time the report, the alert rules and the exports on a long experiment.

The experiment is a chamber's newest photo repeated, so rows, previews and masks have their real sizes.
"""

import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import typer

from chamberctl.daemon.alerts.rules import review
from chamberctl.daemon.report.write import REPORT_FILE
from chamberctl.daemon.store.chamber import DATABASE_FILE, Chamber
from chamberctl.daemon.store.times import stamp
from chamberctl.tools.benchmark.timing import CHAMBERCTL

REPORT_DAYS = 60
_TRAYS = "SELECT id FROM tray_sightings WHERE analysis_id = :analysis"
_COPIES = {
    "frames": (
        "id = :frame",
        {"id", "analysis_id"},
        {"time": ":time", "day": ":day", "sha256": ":name", "path": ":name"},
    ),
    "analyses": ("id = :analysis", {"id", "frame_id"}, {}),
    "tray_sightings": ("analysis_id = :analysis", {"id", "analysis_id"}, {}),
    "tray_links": (f"tray_sighting_id IN ({_TRAYS})", {"tray_sighting_id"}, {"time": ":time"}),
    "measurements": (f"tray_sighting_id IN ({_TRAYS})", {"id", "tray_sighting_id"}, {}),
    "links": (f"tray_sighting_id IN ({_TRAYS})", {"measurement_id", "tray_sighting_id"}, {}),
}
"""For each table: the rows of one photo, the ids to shift, and the values to replace."""


def repeat_newest(chamber: Chamber, copies: int, interval: timedelta) -> None:
    sql = "SELECT id, analysis_id, time FROM frames WHERE analysis_id IS NOT NULL ORDER BY time DESC LIMIT 1"
    ((frame, analysis, start),) = chamber.rows(sql)
    statements = []
    for table, (where, ids, values) in _COPIES.items():
        names = [row["name"] for row in chamber.query(f"PRAGMA table_info({table})")]
        columns = (f"{name} + :shift" if name in ids else values.get(name, name) for name in names)
        statements.append(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM {table} WHERE {where}")
    stride = chamber.value(
        f"SELECT count(*) FROM measurements WHERE {_COPIES['links'][0]}", {"analysis": analysis}
    )
    first = chamber.value("SELECT max(id) FROM measurements") + chamber.value("SELECT max(id) FROM frames")
    chamber.connection.executescript(
        "PRAGMA foreign_keys = OFF; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"
    )
    with chamber.transaction():
        for copy in range(1, copies + 1):
            moment = datetime.fromisoformat(start) + copy * interval
            day = moment.astimezone(chamber.zone).date().isoformat()
            new = {"shift": first + copy * stride, "time": stamp(moment), "day": day, "name": stamp(moment)}
            for statement in statements:
                chamber.connection.execute(statement, {"frame": frame, "analysis": analysis, **new})
    chamber.connection.execute("PRAGMA journal_mode = WAL")


def run(title: str, folder: Path, *arguments: str) -> None:
    """Print a command's wall time, the CPU time of all its processes, and the memory of the largest."""
    start = time.perf_counter()
    command = [str(CHAMBERCTL), "-C", str(folder), *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise typer.Exit(1)
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{title}: {wall:.1f} s; {cpu:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB", flush=True)


def time_opening(report: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        options = ["--disable-background-networking", "--disable-gpu"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        wall = time.perf_counter() - start
        metrics = {item["name"]: item["value"] for item in session.send("Performance.getMetrics")["metrics"]}
    size = report.stat().st_size / 1e6
    print(f"opening it, {size:.0f} MB: {wall:.2f} s; {metrics['ProcessTime']:.2f} s of the page's CPU")


def time_tables(folder: Path, rows: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "chamber")
        shutil.copytree(
            folder, copy, ignore=shutil.ignore_patterns("originals", "cache", f"{DATABASE_FILE}*")
        )
        with Chamber(folder) as source:
            target = sqlite3.connect(copy / DATABASE_FILE)
            source.connection.backup(target)
            target.close()
        with Chamber(copy) as chamber:
            photos = chamber.value("SELECT count(analysis_id) FROM frames")
            pots = chamber.value("SELECT count(*) FROM observations") / photos
            repeat_newest(chamber, max(0, REPORT_DAYS - photos), timedelta(days=1))
            review(chamber)
            start = time.process_time()
            review(chamber)
            print(f"alert rules, {pots:.0f} pots: {1000 * (time.process_time() - start):.0f} ms of CPU")
        run(f"report of {REPORT_DAYS} days, first time", copy, "report")
        run("report, refreshed", copy, "report")
        time_opening(copy / REPORT_FILE)
        if rows:
            with Chamber(copy) as chamber:
                repeat_newest(chamber, max(0, math.ceil(rows / pots) - REPORT_DAYS), timedelta(minutes=10))
            run(f"export of {rows:,} rows", copy, "export")
