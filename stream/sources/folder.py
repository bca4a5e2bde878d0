"""Folders of images: plain ones, and those of the TUM, EuRoC and KITTI data sets."""

import math
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from kinopsis.core.errors import InputError
from kinopsis.core.geometry.camera import Camera
from kinopsis.stream.calibration import fitted, load_camera
from kinopsis.stream.messages.packets import IMAGE_FILE, Codec, Packet
from kinopsis.stream.sources.base import Picture, Source
from kinopsis.stream.sources.options import SourceOptions
from kinopsis.stream.sources.rendering import count_pages, decode_image
from kinopsis.stream.sources.video import DEFAULT_RATE
from kinopsis.stream.text import read_text, unix_time

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
# Where data sets keep their first camera, seen from any level that a user may name.
_CAMERA_FOLDERS = ("mav0/cam0", "cam0", "image_0", "image_2", "image_00", "image_02", "rgb")
_IMAGE_FOLDERS = ("data", "img", "img1", "images", "color")
_COMPRESSED = (b"\x89PNG", b"\xff\xd8", b"RIFF")
# TUM RGB-D publishes these on its "file formats" page, and not in its folders.
_TUM_CAMERAS = {
    f"rgbd_dataset_freiburg{number}": Camera(640, 480, *pinhole, "radtan", lens)
    for number, pinhole, lens in [
        (1, (517.3, 516.5, 318.6, 255.3), (0.2624, -0.9531, -0.0054, 0.0026, 1.1633)),
        (2, (520.9, 521.0, 325.1, 249.7), (0.2312, -0.7849, -0.0033, -0.0001, 0.9172)),
        (3, (535.4, 539.2, 320.1, 247.6), (0.0, 0.0, 0.0, 0.0, 0.0)),
    ]
}


@dataclass(frozen=True)
class Listing:
    kind: str
    files: list[Path]
    times: list[float] | None = None
    calibration: Path | Camera | None = None
    camera: str | None = None  # which of those in the calibration file


class ImageFolder(Source):
    def __init__(self, path: Path, options: SourceOptions) -> None:
        super().__init__(str(path), options)
        listing = _listing(path.resolve(), options.topic)
        if not listing.files:
            raise self.error("there are no images in this folder")
        self.rate = options.rate or DEFAULT_RATE
        times = listing.times or [number / self.rate for number in range(len(listing.files))]
        by_time = dict(zip(times, listing.files, strict=True))
        if len(by_time) < len(times):
            self.warn(f"{len(times) - len(by_time)} images repeat another's time and are left out")
        self._entries = sorted(by_time.items())
        first = self.first_picture(
            "it cannot be read" if path.is_file() else "none of its images can be read"
        )
        self.adopt(first)
        if listing.times and len(by_time) > 1:
            self.rate = (len(by_time) - 1) / (max(times) - min(times))
        self.count = sum(map(self.selects, by_time))
        self.duration = len(by_time) / self.rate
        self.format = f"{listing.kind}, {listing.files[0].suffix[1:].lower()}"
        if path.is_file() and (pages := count_pages(path)) > 1:
            self.warn(f"only the first of its {pages} pictures is read; save them as a folder")
        try:
            if isinstance(listing.calibration, Camera):
                self.calibration = fitted(listing.calibration, self.size, self.description)
            elif listing.calibration and listing.calibration.is_file():
                self.calibration = load_camera(listing.calibration, self.size, listing.camera)
        except InputError as error:
            self.warn(f"its calibration is not used: {error}")

    def pictures(self, start: float) -> Generator[Picture]:
        several = len(self._entries) > 1
        for time, file in self._entries:
            if time < start - 1e-3:
                continue
            try:
                data = file.read_bytes()
                pixels = decode_image(data)
            except (OSError, InputError) as error:
                reason = error.strerror if isinstance(error, OSError) else error
                self.warn(f"{file.name} is left out: {reason}" if several else str(reason))
                continue
            codec = Codec(IMAGE_FILE) if data.startswith(_COMPRESSED) else None
            yield Picture(time, pixels, codec, (Packet(data),))


def _listing(path: Path, choice: str | None) -> Listing:
    if path.is_file():
        return Listing("image", [path])
    if choice and not (path / choice).is_dir() and not (path / "mav0" / choice).is_dir():
        raise InputError(f"{path}: there is no folder {choice!r} in it")
    if choice or not any(_images(path)):
        path = _first_folder(path, (choice, f"mav0/{choice}") if choice else _CAMERA_FOLDERS)
    if not any(_images(path)):
        path = _first_folder(path, _IMAGE_FOLDERS)
    above, files = path.parent, sorted(_images(path), key=natural_order)

    if (above / f"{path.name}.csv").is_file() and path.name == "data":
        return Listing("EuRoC", *_listed(above / "data.csv", path, 10**9), above / "sensor.yaml")
    if (above / f"{path.name}.txt").is_file() and path.name in ("rgb", "depth"):
        camera = _TUM_CAMERAS.get("_".join(above.name.split("_")[:3]))
        return Listing("TUM", *_listed(above / f"{path.name}.txt", above, 1), camera)
    if (above / "times.txt").is_file() and re.fullmatch(r"image_\d", path.name):
        times = _times(above / "times.txt", len(files))
        return Listing("KITTI", files, times, above / "calib.txt", f"P{path.name[-1]}")
    if (above / "timestamps.txt").is_file() and re.fullmatch(r"image_0\d", above.name):
        times = _times(above / "timestamps.txt", len(files))
        calibration = above.parent.parent / "calib_cam_to_cam.txt"
        return Listing("KITTI raw", files, times, calibration, f"P_rect_{above.name[-2:]}")
    return Listing("images", files, _times_in_names(files))


def _first_folder(path: Path, names: tuple[str, ...]) -> Path:
    return next((path / name for name in names if (path / name).is_dir()), path)


def _images(folder: Path) -> Iterator[Path]:
    for file in folder.iterdir():
        if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith("."):
            yield file


def natural_order(file: Path) -> tuple[list[str | int], str]:
    """As a person would count them."""
    parts = re.split(r"([0-9]+)", file.stem.casefold())
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)], file.name


def _times_in_names(files: list[Path]) -> list[float] | None:
    """Names that are all Unix times, in seconds with a fraction or in nanoseconds."""
    for pattern, per_second in (r"1[0-9]{9}\.[0-9]+", 1), (r"1[0-9]{18}", 10**9):
        if all(re.fullmatch(pattern, file.stem) for file in files):
            return [_seconds(file.stem, per_second) for file in files]
    return None


def _rows(path: Path) -> list[tuple[int, str]]:
    lines = enumerate((line.strip() for line in read_text(path).splitlines()), 1)
    return [
        (number, line) for number, line in lines if line.strip(',;"') and line.lstrip('"')[0] != "#"
    ]


def _listed(path: Path, folder: Path, per_second: int) -> tuple[list[Path], list[float]]:
    """Read rows of a time and a file name."""
    files, times = [], []
    for number, line in _rows(path):
        try:
            time, name = (cell.strip('",; ') for cell in re.split(r"[\s,;]+", line, maxsplit=1))
            times.append(_seconds(time, per_second))
        except ValueError:
            raise InputError(f"{path}, line {number}: expected a time and a file name") from None
        files.append(folder / name.replace("\\", "/"))
    return files, times


def _times(path: Path, count: int) -> list[float]:
    """Read a time or a date from each row."""
    times = []
    for number, line in _rows(path):
        try:
            times.append(unix_time(line) if ":" in line else _seconds(line, 1))
        except ValueError:
            raise InputError(f"{path}, line {number}: expected a time") from None
    if len(times) != count:
        raise InputError(f"{path}: there are {len(times)} times for {count} images")
    return times


def _seconds(text: str, per_second: int) -> float:
    # A spreadsheet turns nanoseconds into 1.4E+18, which `int` refuses.
    seconds = float(text) if per_second == 1 else int(text) / per_second
    if not math.isfinite(seconds):
        raise ValueError(text)
    return seconds
