import json

from support.processes import kinopsis, refusal, started
from support.toy_nodes import launch_file


def test_echo_prints_every_message_of_a_file_run(tmp_path, short_clip):
    with started("echo", "tracks", "--reader", "pipe") as echo:
        with started("launch", launch_file(tmp_path, short_clip), "--wait-for", "pipe") as run:
            lines = [json.loads(line) for line in echo.stdout]
            assert run.wait(60) == 0
        assert echo.wait(60) == 0
    assert [line["tracks"][0]["box"][0] for line in lines] == list(range(200))


def test_top_and_echo_beside_a_live_run(tmp_path, long_clip):
    assert "no pipeline" in refusal("top")
    with started("launch", launch_file(tmp_path, long_clip), "--realtime"):
        frame = json.loads(kinopsis("echo", "frames", "--count", 1).stdout)
        assert frame["shape"] == [24, 32]
        assert "grey" in json.loads(kinopsis("echo", "level", "--count", 1).stdout)
        rows = [line.split() for line in kinopsis("top").stdout.splitlines()]
        assert {"capture", "meter", "boxer"} <= {row[0] for row in rows}
        assert "nothing came" in kinopsis("echo", "pose", "--timeout", 0.1, status=1).stderr
