"""Messages of the right types with wrong contents: each is refused, or its readers survive it."""

import copy
import math
from contextlib import suppress

import msgpack
import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.core.synthetic.film import Film
from kinopsis.nodes.classifier import ClassifierNode, ClassifierSettings
from kinopsis.nodes.features import FeaturesNode, FeaturesSettings
from kinopsis.nodes.sfm import SfmNode, SfmSettings
from kinopsis.nodes.tracker import TrackerNode, TrackerSettings
from kinopsis.nodes.view import pieces
from kinopsis.stream.annotation import DRAWN, annotated
from kinopsis.stream.bus import wire
from kinopsis.stream.messages.base import Frame
from kinopsis.stream.messages.labels import Labels
from kinopsis.stream.messages.odometry import Features, Map, Pose, Speed
from kinopsis.stream.messages.tracks import Detections, Tracks
from kinopsis.stream.results.folder import WRITERS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FILM = Film(320, 240)
NUMBERS = 0, -1, 1, 10**6, 2**62, -(2**62), 1e-300, 1e300, math.inf, math.nan


def sfm_node():
    node = SfmNode(SfmSettings(intrinsics=FILM.camera, speed=True))
    node.check((320, 240))
    return node


@pytest.fixture(scope="module")
def good():
    frames = [Frame(index=n, time=n / 15, image=FILM.image(n / 15)) for n in range(20)]
    nodes = (
        FeaturesNode(FeaturesSettings()),
        TrackerNode(TrackerSettings(boxes=[FILM.ball_box(0)])),
        ClassifierNode(ClassifierSettings(regions=[FILM.screen_region])),
    )
    sfm = sfm_node()
    messages = [*frames, *(out for frame in frames for node in nodes for out in node.step(frame))]
    messages += [out for each in messages if type(each) is Features for out in sfm.step(each)]
    messages += sfm.finish()
    for frame in frames:
        stamp = {"index": frame.index, "time": frame.time}
        messages += Speed(**stamp, metres_per_second=1), Detections(**stamp, boxes=[(9, 9, 40, 40)])
    return {type(one): [each for each in messages if type(each) is type(one)] for one in messages}


def spoilt(value, rng):
    """Change one leaf, or the length of one list or array."""
    if isinstance(value, dict) and "dtype" in value:
        array = np.frombuffer(value["data"], value["dtype"]).reshape(value["shape"]).copy()
        if rng.random() < 0.5 and array.size:
            array.flat[:: rng.integers(1, 50)] = np.array(rng.choice(NUMBERS)).astype(array.dtype)
        else:
            array = (array[1:], array[:0], array.ravel(), array.T, array[None])[rng.integers(5)]
        return value | {"shape": array.shape, "data": array.tobytes()}
    if isinstance(value, list) and rng.random() < 0.2:
        return (value[1:], value * 2, [])[rng.integers(3)]
    if isinstance(value, dict | list) and value:
        key = list(value)[rng.integers(len(value))] if isinstance(value, dict) else 0
        value = copy.copy(value)
        value[key] = spoilt(value[key], rng)
        return value
    return (*NUMBERS, None, "", [], [1.0])[rng.integers(len(NUMBERS) + 4)]


def accepted(message, rng):
    """A spoilt copy that the bus lets through."""
    fields = msgpack.unpackb(wire.encode(message))
    while True:
        with suppress(InputError):
            return wire.decode(msgpack.packb(spoilt(fields, rng)), type(message))


@pytest.mark.parametrize("kind", [Features, Tracks, Pose, Map, Labels])
def test_writers_and_viewers_survive(good, kind, tmp_path):
    rng, frame = np.random.default_rng(0), good[Frame][-1]
    writers = [writer(tmp_path) for writer in WRITERS if kind in writer.reads]
    for _ in range(150):
        message = accepted(good[kind][-1], rng)
        for writer in writers:
            writer.write(message)
        if kind in DRAWN:
            assert annotated(frame.image, [message]).shape == frame.image.shape
        assert pieces.cloud("", message) if kind is Map else pieces.frame("", frame, [message])
    for writer in writers:
        writer.close()


@pytest.mark.parametrize("seed", range(6))
def test_sfm_survives(good, seed):
    rng, node, poses = np.random.default_rng(seed), sfm_node(), []
    for features, speed in zip(good[Features], good[Speed], strict=True):
        node.inputs[Speed] = accepted(speed, rng)
        with suppress(InputError):
            outputs = node.step(accepted(features, rng) if rng.random() < 0.4 else features)
            poses += [out.world_from_camera for out in outputs if type(out) is Pose]
    list(node.finish())
    assert poses
    assert all(pose is None or np.isfinite(pose).all() for pose in poses)


def test_the_tracker_survives(good):
    rng, node = np.random.default_rng(0), TrackerNode(TrackerSettings(detections=True))
    for frame, detections in zip(good[Frame], good[Detections], strict=True):
        node.inputs[Detections] = accepted(detections, rng)
        (tracks,) = node.step(frame)
        assert all(np.isfinite(track.box).all() for track in tracks.tracks)


def test_an_oversized_body_is_refused_before_it_is_read():
    body = msgpack.packb({"index": 0, "time": 0, "boxes": [[]] * 5_000_000})
    with pytest.raises(InputError, match="oversized"):
        wire.decode(body, Detections)
