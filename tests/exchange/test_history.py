"""A detection history says 0 only where a camera worked and did not photograph the species."""

from datetime import timedelta
from pathlib import Path

import pytest
from field import write_package

from fac.core.types import Item
from fac.exchange.detection_history import make_detection_history
from fac.exchange.records import find_independent_records
from fac.exchange.sightings import list_image_sightings, screen_sightings, select_animals
from fac.exchange.survey import read_survey
from fac.exchange.table import Result
from fac.sources.manifest import list_manifest_items


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photo(site, time, name="fox", status="labelled", content=None):
    """``time`` is in April 2025, unless it has a year."""
    time = f"2025-04-{time}" if time[2:3] == "T" else time
    path = f"{site}/{time}/{name}"
    return Item(path, path, label=name, hash=content or path, columns={"site": site, "time": time, "status": status})


def surveyed(*sessions, sites=(), more=""):
    """Each of the ``sites`` has a camera from 1 to 21 April. Returns the records, and the history."""
    deployments = "".join(f'[[deployments]]\nsite = "{site}"\nstart = 2025-04-01\nend = 2025-04-21\n' for site in sites)
    Path("survey.toml").write_text(f"{more}\n{deployments}")
    items = [item for session in sessions for item in session]
    results = [Result(item, item.label, status=item.columns.get("status", "labelled")) for item in items]
    survey = read_survey("survey.toml", items)
    seen = screen_sightings(select_animals(list_image_sightings(results, survey)), survey)
    return find_independent_records(seen, timedelta(hours=1), "record"), make_detection_history(
        seen, sessions, survey, 7
    )


def foxes(*sessions, **options):
    rows = surveyed(*sessions, **options)[1].rows
    return {
        site: "".join("-" if cell is None else str(cell) for cell in cells)
        for name, site, *cells in rows
        if name == "fox"
    }


def test_the_gap_between_records_is_time_that_has_passed():
    def records(*times, **options):
        return len(surveyed([photo("weir", f"2025-{time}") for time in times], **options)[0])

    assert records("03-30T01:50+01:00", "03-30T03:10+02:00") == 1
    assert records("10-26T02:20+02:00", "10-26T02:30+01:00") == 2
    assert records("04-01T10:00", "04-01T10:20+02:00") == 1
    assert records("04-01T10:00", "04-01T08:20Z", more='utc_offset = "+02:00"') == 1


def test_a_record_that_runs_into_the_next_occasion_counts_in_both():
    assert foxes([photo("weir", "07T23:50"), photo("weir", "08T00:20")], sites=["weir"]) == {"weir": "110"}


def test_a_photo_that_cannot_be_placed_leaves_no_absence():
    seen, sites = photo("weir", "02T10:00"), ["weir", "ford"]
    assert foxes([seen], sites=sites) == {"ford": "000", "weir": "100"}
    assert foxes([seen], sites=["Weir", "ford"]) == {"ford": "000", "Weir": "100"}
    assert foxes([seen, photo("ford", "")], sites=sites) == {"ford": "---", "weir": "100"}
    assert foxes([seen, photo("ford", "", "deer")], sites=sites) == {"ford": "000", "weir": "100"}
    assert foxes([seen, photo("ford", "2018-01-05T10:00")], sites=sites) == {"ford": "---", "weir": "100"}
    assert foxes([seen, photo("ford", "2024-04-05T10:00")], sites=sites) == {"ford": "000", "weir": "100"}
    assert foxes([seen, photo("frod", "09T10:00")], sites=sites) == {"ford": "---", "frod": "-1-", "weir": "100"}
    assert foxes([seen, photo("", "09T10:00")], sites=["weir"]) == {"": "-1-", "weir": "1-0"}


def test_a_detection_that_rests_on_doubtful_images_alone_is_told_apart():
    statuses = {"01": "doubtful", "02": "unfamiliar", "08": "doubtful", "09": "confident", "15": "reviewed"}
    _, history = surveyed([photo("weir", f"{day}T10:00", status=status) for day, status in statuses.items()])
    assert history.bases == [["fox", "weir", "doubtful", "unreviewed", "checked"]]
    assert "1 detection for which there are only doubtful images" in history.notes[1]


def test_a_copy_counts_once_and_adds_no_days_of_work():
    original = photo("weir", "01T10:00", status="doubtful", content="same")
    records, history = surveyed([photo("", "01T10:00", content="same")], [original])
    assert [(one.site, one.images, one.basis) for one in records] == [("weir", 1, "checked")]
    assert history.rows == [["fox", "weir", 1]]
    assert foxes([original], [original, photo("weir", "16T10:00", "empty")]) == {"weir": "1-0"}
    misfiled = photo("ford", "01T10:00", content="same")
    assert foxes([misfiled, original], sites=["weir", "ford"]) == {"ford": "-00", "weir": "100"}


@pytest.mark.parametrize(
    ("start", "end", "time", "issues", "cells"),
    [
        ("03-31T14:00:00Z", "04-21T10:00:00Z", "04-08T01:00:00+10:00", "false", "010"),
        ("04-01T00:00:00+10:00", "04-21T20:00:00+10:00", "04-07T15:00:00Z", "false", "010"),
        ("04-01T00:00:00Z", "04-21T20:00:00Z", "04-08T15:00:00Z", "true", "---"),
        ("04-01T00:00:00Z", "04-21T20:00:00Z", "05-08T15:00:00Z", "false", "---"),
    ],
)
def test_a_packages_days_are_those_at_the_camera_if_its_clock_can_be_trusted(start, end, time, issues, cells):
    dates = {"deploymentStart": f"2025-{start}", "deploymentEnd": f"2025-{end}", "timestampIssues": issues}
    media, seen = [{"mediaID": "m", "timestamp": f"2025-{time}"}], [{"mediaID": "m", "scientificName": "fox"}]
    items, _ = list_manifest_items(write_package("in", [{"deploymentID": "d"} | dates], media, seen), None, None)
    assert foxes(items) == {"d": cells}
    assert surveyed(items)[1].header[2] == "2025-04-01"
