"""The review page's server, without a browser."""

import json
import os
import shutil
import socket
import time
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from browsing import entries
from conftest import save_session


def fetched(address, path, body=None, **headers):
    connection = HTTPConnection(address.netloc)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def test_only_the_page_makes_changes_and_only_the_stores_images_are_served(cli, photos, server):
    address = urlsplit(server.start())
    assert address.hostname == "127.0.0.1"

    fetch = partial(fetched, address)
    overview = json.loads(fetch(f"{address.path}overview")[1])
    change = f"{address.path}change"
    body = {"version": overview["version"], "order": {"action": "junk", "category": 2}}
    as_the_page = {"Origin": f"http://{address.netloc}", "Content_Type": "application/json"}
    assert fetch(change, body, Content_Type="application/json")[0] == 403
    assert fetch(change, body, **as_the_page | {"Origin": "http://example.test"})[0] == 403
    assert fetch(change, body, **as_the_page | {"Content_Type": "text/plain"})[0] == 403
    assert fetch("/change", body, **as_the_page)[0] == fetch("/")[0] == 404
    assert fetch(f"{address.path}overview", Host="example.test")[0] == 400
    assert fetch(change, body | {"order": {"action": "junk", "images": [-1]}}, **as_the_page)[0] == 400
    assert fetch(change, body | {"uid": "not one"}, **as_the_page)[0] == 400
    assert fetch(f"{address.path}lookalikes/41")[0] == fetch(f"{address.path}details/41")[0] == 400
    assert cli.json("review", "log") == []
    assert fetch(change, body, **as_the_page)[0] == 200
    assert len(cli.json("review", "log")) == 1

    pictures = f"{address.path}enlargement/{overview['rows']}"
    assert fetch(f"{pictures}/0")[1].startswith(b"RIFF")
    shutil.copy("spring/cyan/0.png", "known/green/0.png")  # no longer the image that the store has
    for path in ("0", "41", "-1", "../../out.csv", "%2e%2e%2fout.csv"):
        assert fetch(f"{pictures}/{path}")[0] == 404
    assert "cannot be used" in cli.refuses("review", "--port", address.port)


def test_a_page_changes_nothing_once_its_ids_mean_other_categories(imported, server):
    imported("discover", "--session", 1)
    imported("import", save_session("late.npz", [20], "labels", seed=9), "--session", 0)
    imported("discover", "--session", 1)
    address = urlsplit(server.start())
    version = json.loads(fetched(address, f"{address.path}overview")[1])["version"]
    seen = imported.rows("export")
    imported("discover", "--session", 1, "--run", "afresh")  # the same results, numbered from 0
    assert imported.rows("export") != seen

    body = {"version": version, "order": {"action": "junk", "category": 7}}
    as_the_page = {"Origin": f"http://{address.netloc}", "Content_Type": "application/json"}
    assert fetched(address, f"{address.path}change", body, **as_the_page)[0] == 400
    assert entries(imported) == []


def test_ctrl_c_waits_for_the_save_that_is_under_way(cli, lumped, server):
    address = urlsplit(server.start())
    version = json.loads(fetched(address, f"{address.path}overview")[1])["version"]
    body = json.dumps({"version": version, "order": {"action": "junk", "category": 2}}).encode()
    saving = HTTPConnection(address.netloc)
    headers = {"Origin": f"http://{address.netloc}", "Content-Type": "application/json", "Content-Length": len(body)}
    saving.request("POST", f"{address.path}change", body[:-1], headers)
    for _ in range(3):  # by when the server has long been reading it
        fetched(address, f"{address.path}overview")
    server.interrupt()
    time.sleep(1)
    saving.send(body[-1:])
    assert saving.getresponse().status == 200
    assert server.wait() == 0
    assert entries(cli) == ["holds"]


def test_the_address_is_private_and_changes_once_it_is_old_or_taken(cli, lumped, server):
    first = urlsplit(server.start())
    server.stop()
    kept = Path("features/.address")
    assert kept.stat().st_mode & 0o077 == 0
    with socket.create_server((first.hostname, first.port)):
        second = urlsplit(server.start())
        server.stop()
    os.utime(kept, (0, 0))
    assert len({first.path, second.path, urlsplit(server.start()).path}) == 3
    assert cli.json("verify")["faults"] == []
