"""A card on which a detector found no animal: its camera was at work, and saw nothing."""

import json
from pathlib import Path

from field import detection, shoot, write_detections

import fac


def card(site, minutes, detections):
    shoot(f"{site}/0.jpg", "red", minutes)
    return write_detections(f"{site}.json", [{"file": f"{site}/0.jpg", "detections": detections}])


def test_it_is_a_session_that_every_command_passes_over(survey):
    run = fac.status().current_run
    assert "kept 1 frame apart" in survey("add", card("mill", 3000, []), "--layout", "site")
    assert (fac.status().current_run, fac.verify().faults) == (run, [])
    assert "nothing was added" in survey("add", "mill.json", "--layout", "site")
    assert "not sorted" not in survey("status") + survey("records", "--history", "history.csv")
    assert "red,mill,0,NA,NA" in Path("history.csv").read_text().splitlines()
    survey("similar", "later/weir/00.jpg")
    assert fac.export("all").rows[-1].id == "mill/0.jpg"
    assert "has no animal" in survey.refuses("export", "--session", 2, "--out", "out.csv")

    assert fac.add(card("pond", 4000, [detection([0, 0, 1, 1])]), layout="site").session == 3
    fac.remove("later/weir/01.jpg")
    assert [row.name for row in fac.export("all").rows if row.id == "mill/0.jpg"] == ["empty"]
    fac.extract(card("lake", 5000, [detection([0, 0, 1, 1])]), 2, layout="site")
    fac.discover()
    assert [row.id for row in fac.export(2).rows] == ["lake/0.jpg#0,0,1,1", "mill/0.jpg"]
    assert json.loads(survey("status", "--json"))["spaces"][0]["sessions"][2]["is_sorted"]

    assert fac.add(card("dune", 6000, []), layout="site").session == 4
    assert fac.remove(session=4).images == 1
    assert "dune/0.jpg" not in [row.id for row in fac.export("all").rows]
