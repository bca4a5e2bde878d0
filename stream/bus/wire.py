"""The wire format: one msgpack map for each ZeroMQ message. See docs/wire-format.md."""

import math
from functools import cache
from typing import Any, TypeVar, cast, get_args

import msgspec
import numpy as np

from kinopsis.core.errors import InputError
from kinopsis.stream.messages.base import Message

MAX_BYTES = 64 << 20
NOTHING = msgspec.Raw(b"\xc0")

# First bytes, which ZeroMQ's prefix filter and the publisher tell apart.
ENVELOPE = b"\x8a"  # msgpack's mark of a map with ten entries
BLANK = b"\x00"  # before an envelope that only says that a frame brought no message
READER = b"\xff"  # before a lossless reader's name, as a subscription
RECEIPT = b"\x02"  # before a `Receipt`, upstream

Decoded = TypeVar("Decoded")


class Command(msgspec.Struct, frozen=True):
    name: str
    arguments: dict[str, Any] = {}


class Step(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a node used for one message, besides its driving input: enough to repeat a live run."""

    life: int = 0  # how often the node had been restarted
    resumed: bytes = b""  # on a life's first step: the message that it carried on from
    inputs: dict[str, int] = {}  # the index taken from each other topic
    commands: list[Command] = []  # obeyed since the step before
    repeats: dict[str, int] = {}  # how many messages with that same index came before it
    unsent: bool = False  # in a repeat: the recorded node died before this reached the sinks


class Envelope(msgspec.Struct, frozen=True, gc=False):
    topic: str
    version: int  # of the body's type
    sender: int  # new for each publisher
    sequence: int  # counts the sender's messages from 1
    index: int  # of the frame
    captured: float  # when that frame entered the bus, on this host's monotonic clock
    step: msgspec.Raw
    body: msgspec.Raw
    end: bool = False
    last: msgspec.Raw = NOTHING  # with `end`: the final body, which `latest` might otherwise skip


class Notice(msgspec.Struct, frozen=True, gc=False):
    """The body of a frame, whose pixels stay in the ring."""

    index: int
    time: float
    shape: tuple[int, ...]
    slot: int


class Receipt(msgspec.Struct, frozen=True, array_like=True):
    reader: str
    sender: int
    count: int  # of envelopes that the reader has finished with


class _PackedArray(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data: bytes


def plain(value: Any) -> Any:
    """What stands for a numpy value: nested lists for float64, packed bytes for bulk types."""
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        raise InputError(f"a message cannot hold {type(value).__name__}")
    if value.dtype == np.float64 and value.size:
        return value.tolist()
    return _PackedArray(value.dtype.str, value.shape, value.tobytes())


def _array(hint: Any, value: Any) -> Any:
    if isinstance(value, list):
        array = np.array(value, np.float64)
    else:
        packed = msgspec.convert(value, _PackedArray)
        if packed.dtype[:2] not in ("|b", "|i", "|u", "<i", "<u", "<f"):
            raise ValueError(f"{packed.dtype!r} is not a type of number")
        array = np.frombuffer(packed.data, packed.dtype).reshape(packed.shape).copy()
    wanted = scalar_type(hint)
    return array.astype(wanted, copy=False) if wanted else array


@cache
def scalar_type(hint: Any) -> type[np.generic] | None:
    for part in get_args(hint):
        for scalar in (part, *get_args(part)):
            if scalar in np.sctypeDict.values():
                return scalar  # type: ignore[no-any-return]
    return None


encode = msgspec.msgpack.Encoder(enc_hook=plain).encode
to_json = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_array)


def decode(data: bytes | memoryview | msgspec.Raw, kind: type[Decoded]) -> Decoded:
    """Check and decode, or raise `InputError`."""
    if len(data) > getattr(kind, "most_bytes", len(data)):
        raise InputError(f"oversized message: {len(data) >> 20} MB of {kind.__name__}")
    try:
        if kind is not Envelope and not isinstance(data, msgspec.Raw):
            # Skip through it first, so that no list is made at a length that it only claims.
            data = _decoder(msgspec.Raw).decode(data)
        decoded: Decoded = _decoder(cast(Any, kind)).decode(data)
    except (ValueError, TypeError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"malformed message: {error}") from error
    if isinstance(decoded, Message):
        decoded.check()
    elif not math.isfinite(getattr(decoded, "captured" if kind is Envelope else "time", 0.0)):
        raise InputError("malformed message: its time is not finite")
    return decoded
