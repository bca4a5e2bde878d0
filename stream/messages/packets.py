"""Frames in the form that their source gave them, which is what a recording keeps."""

from dataclasses import dataclass

from kinopsis.stream.messages.base import Message

IMAGE_FILE = "image"  # the codec whose packets are whole PNG, JPEG... files
_MAX_TAIL_BYTES = 48 << 20
_DECODER_DELAY = 8  # packets, through reordering and threads


@dataclass(frozen=True)
class Codec:
    """What a decoder must be told before its first packet."""

    name: str
    width: int = 0
    height: int = 0
    extradata: bytes = b""
    tag: str = ""
    opened: float = 0.0  # tells the connections to a camera apart: each has a new decoder


@dataclass(frozen=True)
class Packet:
    data: bytes  # empty: the stream has ended, and the decoder gives up what it holds
    pts: int = 0  # names the picture inside
    key: bool = True  # decoding can start here
    extradata: bytes = b""  # replaces the codec's


@dataclass(frozen=True)
class Rendering:
    """How a decoded picture becomes the frame that a player would show."""

    size: tuple[int, int]  # of the result
    grey: bool = False
    turns: int = 0  # quarter turns anticlockwise
    mirrored: bool = False  # left to right, after turning
    colorspace: int = 2  # FFmpeg's numbers; the defaults are "unspecified"
    color_range: int = 0
    levels: tuple[float, float] = (0.0, 0.0)  # black and white, for more than 8 bits


@dataclass(frozen=True, kw_only=True)
class Packets(Message):
    """What the decoder took since the last frame, and which of its pictures is this frame."""

    topic = "packets"

    codec: Codec
    packets: tuple[Packet, ...]
    pts: int
    rendering: Rendering
    checksum: int  # of the frame's pixels, so that a replay knows that it is exact


def decodable_tail(packets: list[Packet]) -> list[Packet]:
    """Drop the packets that no later picture needs, and any beyond what a message can carry.

    Three key frames stay behind the pictures that a decoder may still hold: an open group of
    pictures refers to the one before it, and a gradual refresh takes two periods to be exact.
    """
    keys = [position for position, packet in enumerate(packets) if packet.key]
    settled = sum(position < len(packets) - _DECODER_DELAY for position in keys)
    for start in keys[max(settled - 3, 0) :]:
        if sum(len(packet.data) for packet in packets[start:]) < _MAX_TAIL_BYTES:
            return packets[start:]
    return []
