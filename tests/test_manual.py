import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from PIL import Image

from chamberctl.daemon.cli.main import app
from chamberctl.pipeline.flags import FLAGS
from support.archive import observations
from support.chambers import chamberctl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS_PAGE = (ROOT / "docs" / "commands.md").read_text()


def commands(group, prefix=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*prefix, name))
        else:
            yield " ".join((*prefix, name)), command


def first_block(text, language):
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


@pytest.fixture(scope="module")
def toured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tour")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = first_block(COMMANDS_PAGE, "sh")
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def test_the_demo_says_it_is_simulated_and_follows_every_plant_for_22_days(toured):
    folder, printed = toured
    assert "simulated" in printed.splitlines()[0]
    assert str(folder / "demo-chamber" / "report.html") in printed
    with (folder / "plants-daily.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (len({row["plant"] for row in rows}), len(rows)) == (37, 37 * 22)
    last = [row for row in rows if row["day"] == "2026-04-02"]
    assert sum(row["predicted_accession"] == row["accession"] for row in last) >= 0.6 * len(last)


def test_the_demo_run_again_adds_nothing(toured):
    folder = toured[0] / "demo-chamber"
    before = observations(folder)
    chamberctl("demo", folder)
    assert observations(folder) == before


def test_the_demo_keeps_out_of_other_folders(ingested, tmp_path):
    (tmp_path / "notes.txt").touch()
    for folder in (ingested, tmp_path):
        done = chamberctl("demo", folder, check=False)
        assert (done.returncode, "not empty" in done.stderr) == (1, True)


def test_the_python_example_runs(toured, monkeypatch, capsys):
    monkeypatch.chdir(toured[0])
    found = json.loads(
        chamberctl("inspect", "demo-chamber/calibrations/1-photo.jpg", "--tray", "5x4", "--json").stdout
    )
    x, y = (found["trays"][0]["cells"][5][axis] for axis in "xy")
    with Image.open("demo-chamber/calibrations/1-photo.jpg") as photo:
        photo.save("photo.jpg", quality=95)
        photo.crop((x - 50, y - 50, x + 50, y + 50)).save("plant.png")
    exec(first_block((ROOT / "docs" / "python.md").read_text(), "python"), {})
    plant, *trays = capsys.readouterr().out.splitlines()
    assert (float(plant.split()[0]) > 0, trays) == (True, ["T01 18", "T02 19"])


def test_every_command_is_in_the_manual_and_has_an_example():
    for name, command in commands(typer.main.get_command(app)):
        assert f"`{name}`" in COMMANDS_PAGE
        assert re.search(rf"chamberctl (-C \S+ )?{name}", command.help), name


def test_the_manual_names_only_options_that_exist():
    known = dict(commands(typer.main.get_command(app)))
    for page in PAGES:
        for words in re.findall(r"chamberctl (?:-C \S+ )?([a-z][^`\n#|]*)", page.read_text()):
            name = next(
                (name for name in sorted(known, reverse=True) if f"{words} ".startswith(f"{name} ")), None
            )
            options = (
                {text for option in known[name].params for text in option.opts + option.secondary_opts}
                if name
                else None
            )
            assert name is None or set(re.findall(r"(?<!\S)--[a-z-]+", words)) <= options | {"--help"}, (
                page,
                words,
            )


def test_every_flag_is_explained():
    assert [flag for flag, meaning in FLAGS.items() if f"| `{flag}` | {meaning} |" not in COMMANDS_PAGE] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
