import av
import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.stream import VideoWriter, open_source


@pytest.mark.parametrize("shape", [(48, 64, 3), (49, 71, 3), (50, 90, 3), (48, 64)])
def test_colours_and_times_survive(tmp_path, shape):
    image = np.full(shape, (200, 90, 30) if len(shape) == 3 else 220, np.uint8)
    times = [100.0, 100.04, 100.2, 100.21]
    with VideoWriter(tmp_path / "a.mp4") as writer:
        for time in times:
            writer.write(image, time)
    frames = list(open_source(tmp_path / "a.mp4"))
    assert [frame.time + 100 for frame in frames] == pytest.approx(times, abs=1e-4)
    assert frames[-1].image.shape[:2] == (shape[0] + shape[0] % 2, shape[1] + shape[1] % 2)
    assert np.abs(frames[-1].image - image[0, 0].astype(int)).max() <= 4
    with av.open(tmp_path / "a.mp4") as container:
        context = container.streams.video[0].codec_context
        assert (context.name, context.pix_fmt) == ("h264", "yuv420p")


def test_an_existing_file_is_kept(tmp_path):
    (tmp_path / "a.mp4").write_text("mine")
    with pytest.raises(InputError, match="exists"):
        VideoWriter(tmp_path / "a.mp4")
    assert (tmp_path / "a.mp4").read_text() == "mine"


def test_no_frames_leave_no_file(tmp_path):
    VideoWriter(tmp_path / "a.mp4").close()
    assert not list(tmp_path.iterdir())
