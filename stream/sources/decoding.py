"""Decoding of a container's video, shared by files and cameras."""

import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from kinopsis.core.arrays import MAX_PIXELS
from kinopsis.stream.messages.packets import Codec, Packet, Rendering
from kinopsis.stream.sources.rendering import is_grey

# Codecs for which `Codec` and `Packet` hold all that the decoder reads from the container.
SELF_CONTAINED = frozenset(
    {"av1", "dnxhd", "dvvideo", "ffv1", "flv1", "h263", "h264", "hevc", "mjpeg", "mpeg1video"}
    | {"mpeg2video", "mpeg4", "msmpeg4v3", "png", "prores", "vp8", "vp9", "wmv2"}
)
DECODER_OPTIONS = {"max_pixels": str(2 * MAX_PIXELS)}  # room to name the size in a refusal
_TEXT_CODECS = ("ansi", "bintext", "idf", "xbin")  # FFmpeg would draw a text file as a video


def video_stream(container: InputContainer) -> VideoStream | None:
    """The main picture: not a cover, a thumbnail or a phone's depth track."""
    videos = [
        stream
        for stream in container.streams.video
        if stream.codec_context
        and not stream.disposition & Disposition.attached_pic
        and stream.codec_context.name not in _TEXT_CODECS
    ]
    best = container.streams.best("video")
    return next((stream for stream in videos if stream is best), videos[0] if videos else None)


def has_times(container: InputContainer) -> bool:
    """False for a bare stream, whose times FFmpeg makes up."""
    return not container.format.flags & av.format.Flags.no_timestamps.value


def format_of(stream: VideoStream, picture: av.VideoFrame) -> str:
    return f"{stream.codec_context.codec.canonical_name}, {picture.format.name}"


def codec_of(stream: VideoStream) -> Codec | None:
    context = stream.codec_context
    if context.codec.canonical_name not in SELF_CONTAINED:
        return None
    tag = context.codec_tag if context.codec.canonical_name in ("mpeg4", "prores") else ""
    return Codec(context.name, context.width, context.height, context.extradata or b"", tag)


def upright(stream: VideoStream, picture: av.VideoFrame) -> Rendering:
    """Square pixels, turned and mirrored as the file's tag asks."""
    aspect = stream.sample_aspect_ratio
    width, height = max(1, round(picture.width * float(aspect or 1))), picture.height
    turns, mirrored = 0, False
    if matrix := picture.side_data.get("DISPLAYMATRIX"):
        # A stored pixel (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
        mirrored = a * d < b * c
        a = -a if mirrored else a
        turns = (0 if a >= 0 else 2) if abs(a) >= abs(b) else (3 if b > 0 else 1)
    size = (height, width) if turns % 2 else (width, height)
    return Rendering(size, is_grey(picture), turns, mirrored)


def decode(
    stream: VideoStream,
    packets: Iterable[av.Packet[Any]],
    on_damage: Callable[[], None],
) -> Iterator[tuple[av.VideoFrame, tuple[Packet, ...]]]:
    """Each picture, with the packets taken since the last. Damaged packets are stepped over."""
    taken: list[Packet] = []
    useful = codec_of(stream) is not None
    for serial, packet in enumerate(chain(packets, [None])):
        if packet is None:
            taken.append(Packet(b"", key=False))
        elif packet.size:
            if packet.pts is None:
                packet.pts = serial if packet.dts is None else packet.dts
            changed = packet.has_sidedata("new_extradata")
            extradata = bytes(packet.get_sidedata("new_extradata")) if changed else b""
            if useful:
                taken.append(Packet(bytes(packet), packet.pts, packet.is_keyframe, extradata))
        else:
            continue
        try:
            pictures = stream.codec_context.decode(packet)
        except av.FFmpegError:
            on_damage()
            continue
        for picture in pictures:
            if picture.is_corrupt:
                on_damage()
            yield picture, tuple(taken)
            taken.clear()
