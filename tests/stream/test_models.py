import struct
import zlib
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from kinopsis.core import InputError
from kinopsis.core.recognition.clips import classify
from kinopsis.core.recognition.model import Recogniser
from kinopsis.core.recognition.training import train
from kinopsis.stream.models import MAGIC, load_model, model_bytes, save_model
from support import recognition as made

BODY = len(MAGIC) + 8


@pytest.mark.parametrize("method", ["statistics", "martin"])
def test_a_loaded_model_answers_as_the_saved_one(method, tmp_path):
    model = train(made.texture_clips(seeds=(0, 1)), "texture", method)[0]
    save_model(model, tmp_path / "new/a.model")
    clip = made.texture_clips(seeds=[7])[0]
    loaded = load_model(tmp_path / "new/a.model")
    assert classify(Recogniser(loaded), clip) == classify(Recogniser(model), clip)
    with pytest.raises(InputError, match="exists already"):
        save_model(model, tmp_path / "new/a.model")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not a model"),
        (lambda data: b"\x80\x04" + data, "not a model"),
        (lambda data: data[:-100], "cut short"),
        (lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:], "damaged"),
        (lambda data: MAGIC + b"\x09" + data[len(MAGIC) + 1 :], "version 9"),
    ],
)
def test_damage_is_named(damage, cause, tmp_path):
    (tmp_path / "a.model").write_bytes(damage(model_bytes(made.texture_model())))
    with pytest.raises(InputError, match=rf"a\.model: .*{cause}"):
        load_model(tmp_path / "a.model")


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "a.model").open("wb") as file:
        file.write(model_bytes(made.texture_model()))
        file.truncate(1 << 36)
    with pytest.raises(InputError, match="limit of 128 MB"):
        load_model(tmp_path / "a.model")


@pytest.mark.parametrize("field", ["width", "sharpness", "reach"])
@pytest.mark.parametrize("value", [0.0, 1e308, float("nan")])
def test_numbers_that_would_overflow_are_refused(field, value):
    with pytest.raises(InputError, match="do not fit"):
        replace(made.texture_model().classifiers[0], **{field: value})


def test_changes_under_a_right_checksum_are_refused_or_harmless(tmp_path):
    data, random = model_bytes(made.joints_model()), np.random.default_rng(0)
    fields = [n for n in range(len(data)) if data.startswith((b"shape", b"dtype", b"reach"), n)]
    clip, path = made.joint_clip("walk", 7), tmp_path / "a.model"
    for start in [*range(BODY, 400, 2), *fields * 4]:
        changed = bytearray(data)
        changed[start + random.integers(12)] = random.integers(256)
        struct.pack_into("<I", changed, BODY - 4, zlib.crc32(changed[BODY:]))
        path.write_bytes(changed)
        with suppress(InputError):
            assert 0 <= classify(Recogniser(load_model(path)), clip).confidence <= 1
