"""The live view: its guard and feed by plain clients, and its page in Chromium."""

import http.client
import json
import os
import signal
import struct
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from kinopsis.stream import open_source, subscribe
from kinopsis.stream.models import load_model
from support.browser import CHROMIUM, chromium, drag, link_of
from support.processes import eventually, free_address, kinopsis, started
from support.toy_nodes import launch_file

expect.set_options(timeout=60_000)


def fetch(link, path="", body=None, **headers):
    url = urlsplit(link)
    connection = http.client.HTTPConnection(url.netloc, timeout=60)
    connection.request(
        "POST" if body else "GET", url.path + path, body and json.dumps(body), headers
    )
    response = connection.getresponse()
    return response.status, response.read()


def stream(link, **options):
    return connect(f"ws{link[4:]}stream", proxy=None, open_timeout=60, **options)


def pieces(tab):
    while True:
        tab.send("more")
        data = tab.recv(60)
        while data:
            text, blob = struct.unpack_from("<II", data)
            yield json.loads(data[8 : 8 + text]), data[8 + text : 8 + text + blob]
            data = data[8 + text + blob :]


@pytest.fixture
def toys(tmp_path, long_clip):
    with started("launch", launch_file(tmp_path, long_clip), "--view", "--realtime") as run:
        yield link_of(run)


def test_only_the_link_lets_anybody_in(toys):
    assert urlsplit(toys).hostname == "127.0.0.1"
    assert fetch(toys)[0] == fetch(toys, Host="localhost:9")[0] == 200
    root, wrong = toys.rsplit("/", 2)[0] + "/", toys[:-2] + "~/"
    pause = {"node": "capture", "command": "pause"}
    for link in root, wrong:
        assert fetch(link)[0] == fetch(link, "app.js")[0] == fetch(link, "command", pause)[0] == 403
    assert fetch(toys, Host="elsewhere.example")[0] == 403
    for origin in "http://elsewhere.example", "http://127.0.0.1:1", "null":
        assert fetch(toys, "command", pause, Origin=origin)[0] == 403
        with pytest.raises(InvalidStatus):
            stream(toys, origin=origin)
    with pytest.raises(InvalidStatus):
        stream(wrong)
    assert fetch(toys, "../node.py")[0] == 404

    for order in (
        {"node": "recorder", "command": "start", "arguments": {"path": "chosen.mcap"}},
        {"node": "meter", "command": "add", "arguments": {"steps": 1}},
        {"node": "capture", "command": "speed", "arguments": {"speed": "x" * 5000}},
        ["capture"],
    ):
        assert fetch(toys, "command", order)[0] == 400
    assert json.loads(fetch(toys, "command", {"node": "capture", "command": "state"})[1])["speed"]


def test_results_come_with_their_own_frame_and_the_link_outlasts_a_restart(toys):
    for _ in range(2):
        with stream(toys) as tab:
            shown = []
            for facts, blob in pieces(tab):
                if "tracks" in facts:
                    grey = cv2.imdecode(np.frombuffer(blob, np.uint8), 0).mean()
                    assert facts["tracks"][0]["box"][0] == facts["index"] % 251
                    assert grey == pytest.approx(facts["index"] % 251, abs=1.5)
                    shown.append(facts["index"])
                if len(shown) > 6 and facts["kind"] == "status":
                    break
        assert shown == sorted(shown)
        view = facts["nodes"]["view"]
        os.kill(view["pid"], signal.SIGKILL)
    assert view["restarts"] == 1


@pytest.mark.parametrize("elsewhere", [False, True], ids=["lone node", "other host"])
def test_a_view_by_itself_shows_and_steers_a_run(tmp_path, long_clip, elsewhere):
    file = launch_file(tmp_path, long_clip, top="realtime = true")
    run, view = ("launch", file), ("node", "view")
    if elsewhere:
        hosts = "".join(f"[hosts.{host}]\naddress = '{free_address()}'\n" for host in "ab")
        file.write_text(f"{file.read_text()}[nodes.view]\nhost = 'b'\n{hosts}")
        run, view = (("launch", file, "--host", host, "--name", host) for host in "ab")
    with started(*run), started(*view) as viewing, stream(link := link_of(viewing)) as tab:
        assert next(facts for facts, _ in pieces(tab) if facts["kind"] == "frame")["size"] == [
            32,
            24,
        ]
        assert json.loads(fetch(link, "command", {"node": "capture", "command": "pause"})[1])[
            "paused"
        ]


def test_a_tab_that_stops_reading_is_no_longer_served(toys):
    with stream(toys) as tab, subscribe("status", timeout=60) as statuses:
        next(pieces(tab))
        eventually(lambda: next(statuses).nodes["view"].reason == "no tab is open")
        earlier = next(statuses).nodes
        later = [next(statuses).nodes for _ in range(3)][-1]
    assert later["view"].frames == earlier["view"].frames
    assert later["boxer"].frames > earlier["boxer"].frames


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    faults, page = [], browser.new_page(viewport={"width": 1280, "height": 800})
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda asked: urlsplit(asked.url).hostname in ("127.0.0.1", None) or faults.append(asked),
    )
    yield page
    page.close()
    assert not faults


def test_track_teach_and_record_from_the_page(page, film, tmp_path):
    flags = "--camera", film.folder / "camera.yaml", "--view", "--set", "capture.paused=true"
    with started("run", film.video, *flags, cwd=tmp_path) as run:
        page.goto(link_of(run))
        canvas, targets = page.locator("#stages canvas"), page.locator("#targets li")
        expect(canvas).to_have_attribute("data-frame", "0")
        expect(page.locator("#nodes")).to_contain_text("waiting: paused")

        def step(index):
            page.get_by_role("button", name="Step").click()
            expect(canvas).to_have_attribute("data-frame", str(index))

        x, y, w, h = film.truth.ball_box(0)
        with page.expect_response(lambda response: "add" in (response.request.post_data or "")):
            drag(page, canvas, (x, y, w, h), (320, 240))
        with subscribe("tracks", timeout=60) as tracks:
            step(1)
            expect(targets).to_have_count(1)
            step(2)
            assert next(tracks).tracks[0].box == pytest.approx(film.truth.ball_box(2 / 30), abs=4)
        with page.expect_response(lambda response: "remove" in (response.request.post_data or "")):
            drag(page, canvas, (x + w / 2, y + h / 2, 0, 0), (320, 240))
        step(3)
        expect(targets).to_have_count(0)

        name = "<b>waves</b>"
        page.get_by_role("button", name="Teach").click()
        drag(page, canvas, film.truth.screen_region, (320, 240))
        page.get_by_label("Class name").fill(name)
        page.get_by_label("seconds").fill("1.1")
        page.get_by_role("button", name="Learn").click()
        expect(page.locator("#lesson")).to_be_hidden()
        page.get_by_role("button", name="Record").click()
        expect(page.get_by_role("button", name="Stop")).to_be_visible()
        for _ in range(66):
            page.get_by_role("button", name="Step").dispatch_event("click")
        expect(canvas).to_have_attribute("data-frame", "69")
        expect(page.locator("#classes")).to_contain_text(name)
        with page.expect_download() as download:
            page.get_by_role("button", name="Save model").click()
        assert load_model(download.value.path()).names == (name,)
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("#toast")).to_contain_text("Saved")

        expect(page.locator("#pose-state")).to_have_text("tracking")
        before = page.locator("#map").screenshot()
        drag(page, page.locator("#map"), (20, 20, 50, 10), (100, 100))
        assert page.locator("#map").screenshot() != before
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        page.get_by_role("button", name="Play").click()
        expect(page.locator("#link")).to_have_text("not running")
        assert run.wait(60) == 0
    (recording,) = tmp_path.glob("*.mcap")
    assert 60 < len(list(open_source(recording))) < 70


def test_a_recording_of_two_cameras_has_two_stages_and_a_timeline(page, short_clip, tmp_path):
    tables = (f"[nodes.'{side}/capture']\nsource = '{short_clip}'\n" for side in ("front", "rear"))
    (tmp_path / "two.toml").write_text("".join(tables))
    kinopsis("launch", tmp_path / "two.toml", "--record", tmp_path / "two.mcap")
    with started("replay", tmp_path / "two.mcap", "--view", "--paused", "--loop") as run:
        page.goto(link_of(run))
        stages = page.locator("#stages canvas")
        expect(stages).to_have_count(2)
        for seconds in 5, 1:
            page.get_by_label("Timeline").fill(str(seconds))
            for stage in stages.all():
                expect(stage).to_have_attribute("data-frame", str(30 * seconds))
        page.get_by_label("Speed").select_option("4")
        page.get_by_role("button", name="Play").click()
        expect(page.get_by_role("button", name="Pause")).to_be_visible()
        expect(page.get_by_label("Speed")).to_have_value("4")
        expect(stages.first).not_to_have_attribute("data-frame", "30")
