"""Reads an MCAP file, whole or damaged, without loading more than a few chunks of it."""

import io
import logging
import struct
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Attachment, Channel, Header, Metadata, Schema
from mcap.writer import Writer

from kinopsis.core.errors import InputError
from kinopsis.stream.files import create_new
from kinopsis.stream.recording.layout import MAGIC

MAX_RECORD = 256 << 20  # bytes of a chunk, packed or unpacked; an 8K frame is 106 MB

_RECORD = struct.Struct("<BQ")  # opcode, length
_CHUNK = struct.Struct("<QQQII")  # first and last time, size, CRC, length of the compression's name
_MESSAGE = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time
_MESSAGE_INDEX = struct.Struct("<HI")  # channel, bytes of its 16-byte entries
_LOOSE_BLOCK = 1 << 20
_MAX_CHUNK_RECORDS = 1 << 18

log = logging.getLogger(__name__)


class Record(NamedTuple):
    channel: int
    sequence: int
    time: int  # nanoseconds
    published: int
    data: memoryview


class _Block(NamedTuple):
    """A chunk, or a run of messages outside any chunk."""

    offset: int
    length: int
    first: int
    last: int
    channels: frozenset[int]  # empty if not known


class McapFile:
    """Holds no file open, so it may be shared with forked processes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.profile = ""
        self.schemas: dict[int, Schema] = {}
        self.channels: dict[int, Channel] = {}
        self.counts: Counter[int] = Counter()  # of each channel's messages
        self.metadata: dict[str, dict[str, str]] = {}
        self._attachments: list[tuple[int, int]] = []
        self._blocks: list[_Block] = []
        self._damaged: set[int] = set()
        self._records = lru_cache(4)(self._load)  # topics that are read side by side share these
        with path.open("rb", buffering=0) as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise InputError(f"{path}: it is not an MCAP file")
            self.size = file.seek(0, io.SEEK_END)
            self.finished = self._scan(file, self._read_summary())

    def warn_if_cut(self) -> None:
        if not self.finished:
            _warn_of_cut(self.path.absolute(), self.size)

    def last_time(self, channels: Collection[int]) -> int:
        for block in reversed(self._holding(channels)):
            if times := [each.time for each in self._records(block) if each.channel in channels]:
                return max(times)
        return 0

    def messages(self, channels: Collection[int], start: int = 0) -> Iterator[Record]:
        """In the order written, from the first at or after `start`. Damaged chunks are skipped."""
        for block in self._holding(channels):
            if block.last >= start:
                for record in self._records(block):
                    if record.channel in channels and record.time >= start:
                        start = 0  # a clock that is set back later loses nothing
                        yield record

    def attachments(self) -> Iterator[Attachment]:
        for offset, length in self._attachments:
            if attachment := self._parse(Attachment, offset, self._bytes(offset, length)):
                yield attachment

    def _holding(self, channels: Collection[int]) -> list[_Block]:
        return [b for b in self._blocks if not b.channels or not b.channels.isdisjoint(channels)]

    def _read_summary(self) -> bool:
        try:
            with self.path.open("rb") as file:
                summary = SeekingReader(file, record_size_limit=MAX_RECORD).get_summary()
        except Exception:  # the library raises whatever a bad number leads to
            return False
        if not (summary and summary.statistics and summary.chunk_indexes and summary.channels):
            return False
        self.schemas, self.channels = summary.schemas, summary.channels
        self.counts.update(summary.statistics.channel_message_counts)
        shared: dict[frozenset[int], frozenset[int]] = {}
        for chunk in sorted(summary.chunk_indexes, key=lambda chunk: chunk.chunk_start_offset):
            held = frozenset(chunk.message_index_offsets)
            times = chunk.message_start_time, chunk.message_end_time
            self._blocks.append(
                _Block(
                    chunk.chunk_start_offset,
                    chunk.chunk_length,
                    *times,
                    shared.setdefault(held, held),
                )
            )
        return True

    def _scan(self, file: BinaryIO, summarised: bool) -> bool:
        """Hop from record to record, and say whether the file has its proper end.

        With a summary, only what stands before the first message is left to find.
        """
        chunk: _Block | None = None
        indexed: Counter[int] = Counter()
        loose: int | None = None  # where the current run of loose records began
        offset = len(MAGIC)
        while True:
            file.seek(offset)
            head = file.read(_RECORD.size + _CHUNK.size).ljust(_RECORD.size + _CHUNK.size, b"\0")
            opcode, length = _RECORD.unpack_from(head)
            body, end = offset + _RECORD.size, offset + _RECORD.size + length
            if end > self.size or length > MAX_RECORD:
                opcode = 0
            if summarised and opcode in (0, Opcode.CHUNK, Opcode.DATA_END):
                return True
            if chunk and opcode != Opcode.MESSAGE_INDEX:
                self._add(chunk, indexed if opcode else Counter())  # a cut may have taken indexes
                chunk, indexed = None, Counter()
            is_loose = opcode in (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE) and not summarised
            if loose is not None and (not is_loose or offset - loose > _LOOSE_BLOCK):
                self._add(_Block(loose, offset - loose, 0, 0, frozenset()), Counter())
                loose = None
            if is_loose:
                loose = loose or offset
            elif opcode == Opcode.CHUNK:
                first, last, *_ = _CHUNK.unpack_from(head, _RECORD.size)
                chunk = _Block(offset, end - offset, first, last, frozenset())
            elif opcode == Opcode.MESSAGE_INDEX:
                channel, size = _MESSAGE_INDEX.unpack_from(head, _RECORD.size)
                indexed[channel] += size // 16
            elif opcode == Opcode.ATTACHMENT:
                self._attachments.append((body, length))
            elif opcode == Opcode.HEADER:
                header = self._parse(Header, offset, self._bytes(body, length))
                self.profile = header.profile if header else ""
            elif opcode == Opcode.METADATA:
                if metadata := self._parse(Metadata, offset, self._bytes(body, length)):
                    self.metadata[metadata.name] = metadata.metadata
            elif opcode in (0, Opcode.FOOTER):
                return bool(opcode)
            offset = end

    def _add(self, block: _Block, counts: Counter[int]) -> None:
        """A block is opened only if its index is missing, or names a channel that is new."""
        if not counts or not counts.keys() <= self.channels.keys():
            records = self._load(block, learn=True)
            if not records:
                return
            counts = Counter(record.channel for record in records)
            times = [record.time for record in records]
            block = block._replace(first=min(times), last=max(times))
        self.counts += counts
        self._blocks.append(block._replace(channels=frozenset(counts)))

    def _load(self, block: _Block, learn: bool = False) -> list[Record]:
        records = []
        try:
            data = memoryview(self._bytes(block.offset, block.length))
            if data[0] == Opcode.CHUNK:
                data = memoryview(_unpacked(data[_RECORD.size :]))
            at = count = 0
            while at < len(data):
                opcode, length = _RECORD.unpack_from(data, at)
                at += _RECORD.size + length
                body = data[at - length : at]
                if not opcode or at > len(data) or (count := count + 1) > _MAX_CHUNK_RECORDS:
                    raise ValueError("a record is malformed")
                if opcode == Opcode.MESSAGE:
                    records.append(
                        Record._make((*_MESSAGE.unpack_from(body), body[_MESSAGE.size :]))
                    )
                elif learn and opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
                    kind, known = (
                        (Schema, self.schemas)
                        if opcode == Opcode.SCHEMA
                        else (Channel, self.channels)
                    )
                    if parsed := self._parse(kind, block.offset, body):
                        known[parsed.id] = parsed
        except (ValueError, IndexError, RuntimeError, struct.error, zstandard.ZstdError):
            self._report(block.offset)
            return []
        return records

    def _bytes(self, offset: int, length: int) -> bytes:
        if length > MAX_RECORD or offset + length > self.size:
            return b""
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def _parse(self, kind: Any, offset: int, data: bytes | memoryview) -> Any:
        try:
            return kind.read(ReadDataStream(io.BytesIO(data)))
        except Exception:
            self._report(offset)
            return None

    def _report(self, offset: int) -> None:
        if not self._damaged:
            log.warning(
                "%s: it is damaged at byte %d; what cannot be read is left out", self.path, offset
            )
        self._damaged.add(offset)


@lru_cache(256)  # once, however many readers a file has
def _warn_of_cut(path: Path, size: int) -> None:
    advice = "`kinopsis repair` mends it for other tools"
    log.warning(
        "%s: it was cut off at %.1f MB, and is read up to there; %s", path, size / 1e6, advice
    )


def _unpacked(chunk: memoryview) -> bytes | memoryview:
    _, _, size, crc, name_length = _CHUNK.unpack_from(chunk)
    name_end = _CHUNK.size + name_length
    compression, data = bytes(chunk[_CHUNK.size : name_end]), chunk[name_end + 8 :]
    records: bytes | memoryview = data
    if size > MAX_RECORD:
        raise ValueError("the chunk is too large")
    if compression == b"zstd":
        records = (
            zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(size)
        )
    elif compression == b"lz4":
        records = lz4.frame.LZ4FrameDecompressor().decompress(data, size)
    if len(records) != size or crc not in (0, zlib.crc32(records)):
        raise ValueError("the chunk is damaged")
    return records


def repair(path: Path, out: Path) -> int:
    """Copy all that can be read into a finished file, and return the number of messages."""
    damaged = McapFile(path)
    file = create_new(out)
    try:
        with file:
            return _copy(damaged, file)
    except BaseException:
        out.unlink()
        raise


def _copy(damaged: McapFile, file: BinaryIO) -> int:
    count = 0
    writer = Writer(file)
    writer.start(damaged.profile)
    for name, values in damaged.metadata.items():
        writer.add_metadata(name, values)
    for each in damaged.attachments():
        writer.add_attachment(
            each.create_time, each.log_time, each.name, each.media_type, each.data
        )
    schemas = {
        old: writer.register_schema(schema.name, schema.encoding, schema.data)
        for old, schema in damaged.schemas.items()
    }
    channels = {
        old: writer.register_channel(
            c.topic, c.message_encoding, schemas.get(c.schema_id, 0), c.metadata
        )
        for old, c in damaged.channels.items()
    }
    for channel, sequence, time, published, data in damaged.messages(channels):
        writer.add_message(channels[channel], time, bytes(data), published, sequence)
        count += 1
    writer.finish()  # type: ignore[no-untyped-call]
    return count
