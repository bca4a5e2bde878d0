"""Between frames and packets: lossless coding of raw frames, and decoding of stored ones."""

from collections import deque
from collections.abc import Iterable
from fractions import Fraction
from itertools import dropwhile

import av
import cv2
import numpy as np
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from av.video.codeccontext import VideoCodecContext

from kinopsis.core.errors import InputError
from kinopsis.stream.messages.base import Frame
from kinopsis.stream.messages.packets import IMAGE_FILE, Codec, Packet, Packets, Rendering
from kinopsis.stream.sources.decoding import DECODER_OPTIONS, SELF_CONTAINED
from kinopsis.stream.sources.rendering import Pixels, checksum, decode_image

# Of FFmpeg's lossless codecs, the one that does best at coding and decoding 1080p on one core.
LOSSLESS = "magicyuv"
UNCODED = "raw"  # rows of BGR or grey pixels
STILLS = IMAGE_FILE, LOSSLESS, UNCODED  # no frame of these refers to another
_PIXELS_PER_THREAD = 2_000_000  # about 10 ms of work
_REORDER_DEPTH = 24  # pictures that may leave a decoder before they are asked for


class LosslessEncoder:
    """Each frame stands alone."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()

    def encode(self, frame: Frame) -> Packets:
        image, grey = frame.image, frame.image.ndim == 2
        if image.shape != self._shape:
            self._prepare(image.shape)
        if grey:
            np.copyto(self._planes[0], image)
        else:
            green, blue, red = self._planes
            cv2.split(image, [blue, green, red])
        self._picture.pts = None
        (packet,) = self._context.encode(self._picture)
        return _alone(frame, LOSSLESS, bytes(packet))

    def _prepare(self, shape: tuple[int, ...]) -> None:
        (height, width), layout = shape[:2], "gray" if len(shape) == 2 else "gbrp"
        self._shape, self._context = shape, _context(LOSSLESS, "w", width, height)
        self._context.pix_fmt, self._context.time_base = layout, Fraction(1)
        self._context.thread_type = "SLICE"
        self._context.thread_count = 1 + min(width * height // _PIXELS_PER_THREAD, 7)
        self._picture = av.VideoFrame(width, height, layout)
        self._planes = [
            np.ndarray((height, width), np.uint8, memoryview(plane), strides=(plane.line_size, 1))
            for plane in self._picture.planes
        ]


def uncoded(frame: Frame) -> Packets:
    """About twice as large as `LOSSLESS`, in a third of the time."""
    return _alone(frame, UNCODED, frame.image.tobytes())


def _alone(frame: Frame, codec: str, data: bytes) -> Packets:
    height, width = frame.image.shape[:2]
    return Packets(
        index=frame.index,
        time=frame.time,
        codec=Codec(codec, width, height),
        packets=(Packet(data),),
        pts=0,
        rendering=Rendering((width, height), frame.image.ndim == 2),
        checksum=checksum(frame.image),
    )


class PacketDecoder:
    """Decodes one unbroken run of `Packets`, from its first key frame."""

    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self._started = False
        self._decoded: deque[av.VideoFrame] = deque(maxlen=_REORDER_DEPTH)
        if codec.name in (IMAGE_FILE, UNCODED):
            return
        try:
            if av.Codec(codec.name).canonical_name not in {*SELF_CONTAINED, LOSSLESS}:
                raise ValueError
            self._context = _context(codec.name, "r", codec.width, codec.height)
            self._context.extradata, self._context.options = codec.extradata, {**DECODER_OPTIONS}
            if codec.tag:
                self._context.codec_tag = codec.tag
        except (ValueError, OverflowError):
            raise InputError(f"its frames' codec, {codec.name!r:.40}, cannot be used") from None

    def decode(self, message: Packets) -> Pixels | None:
        """The message's picture, unless what it refers to is missing."""
        packets: Iterable[Packet] = message.packets
        if self.codec.name == IMAGE_FILE:
            return decode_image(message.packets[-1].data) if packets else None
        if self.codec.name == UNCODED:
            return _rows(message.packets[-1].data, message.rendering) if packets else None
        if not self._started:
            packets = list(dropwhile(lambda packet: not packet.key, packets))
            self._started = bool(packets)
        found = self._find(message.pts)
        for packet in packets:
            try:
                self._decoded += self._context.decode(_for_ffmpeg(packet))
            except av.FFmpegError:
                continue  # as it was when it was recorded
            if found is None or packet.pts == message.pts:
                found = self._find(message.pts) or found
        return found

    def _find(self, pts: int) -> av.VideoFrame | None:
        """Take a picture, and forget those before it."""
        if any(picture.pts == pts for picture in self._decoded):
            while (picture := self._decoded.popleft()).pts != pts:
                pass
            return picture
        return None


def _rows(data: bytes, how: Rendering) -> Pixels:
    width, height = how.size
    if len(data) != width * height * (1 if how.grey else 3):
        raise InputError("a frame's data does not fit its size")
    return np.frombuffer(data, np.uint8).reshape((height, width, 3)[: 3 - how.grey])


def _context(name: str, mode: str, width: int, height: int) -> VideoCodecContext:
    context = av.CodecContext.create(name, "r" if mode == "r" else "w")
    assert isinstance(context, VideoCodecContext)
    context.width, context.height, context.thread_count = width, height, 1
    return context


def _for_ffmpeg(stored: Packet) -> "av.Packet[av.stream.Stream] | None":
    if not stored.data:
        return None
    packet = av.Packet(len(stored.data))  # unlike our bytes, it has the padding that decoders need
    packet.update(stored.data)
    packet.pts, packet.is_keyframe = stored.pts, stored.key
    if stored.extradata:
        kind = packet_sidedata_type_from_literal("new_extradata")
        side = PacketSideData(kind, len(stored.extradata))  # type: ignore[call-arg]
        side.update(stored.extradata)
        packet.set_sidedata(side)
    return packet
