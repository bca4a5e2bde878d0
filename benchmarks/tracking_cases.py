"""Harder versions of an annotated clip, made a frame at a time.

A clip is an iterable of (image, box); the box is NaN while the target is absent.
"""

import cv2
import numpy as np

from kinopsis.core.tracking.boxes import Placement

ABSENT = np.full(4, np.nan)


def grey(clip, rng):
    for image, box in clip:
        yield cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), box


def shaken(clip, rng):
    """The camera jerks by about a third of the target's size in each frame."""
    shift = np.zeros(2)
    for image, box in clip:
        yield _slid(image, box, shift, cv2.BORDER_REPLICATE)
        shift = 0.7 * shift + rng.normal(0, 0.3 * Placement.of(box).size, 2)
        shift = _kept_in_view(image, box, shift)


def rotated(clip, rng):
    """The camera rolls to 50 degrees either way, at up to 2.5 degrees a frame."""
    sign = rng.choice([-1, 1])
    for index, (image, box) in enumerate(clip):
        target, degrees = Placement.of(box), sign * 50 * np.sin(index / 20)
        turn = cv2.getRotationMatrix2D((target.x - 0.5, target.y - 0.5), degrees, 1)
        turned = cv2.warpAffine(image, turn, image.shape[1::-1])
        yield turned, np.array(target._replace(angle=np.radians(degrees)).box)


def look_alikes(clip, rng):
    """Every 60 frames, a copy of the target as it lately looked passes in front of it."""
    for index, (image, box) in enumerate(clip):
        target = Placement.of(box)
        if index % 60 == 0:
            copy, heading = _patch(image, target), rng.uniform(0, 2 * np.pi)
        else:
            along, aside = (index % 60 - 30) / 10, 0.3
            offset = (along + aside * 1j) * np.exp(1j * heading)
            place = target.at(target.centre + box[2:] * (offset.real, offset.imag))
            image = _pasted(image, copy, place, round_off=True)
        yield image, box


def occluded(clip, rng):
    """Every 70 frames, a piece of the scene slides over the target and hides it for about 12."""
    for index, (image, box) in enumerate(clip):
        target = Placement.of(box)
        large = target._replace(width=2 * target.width, height=1.5 * target.height)
        if index % 70 == 0:
            cover, sign = _patch(image, _elsewhere(image, large)), rng.choice([-1, 1])
        elif index % 70 > 10:
            across = sign * (index % 70 - 40) / 12
            image = _pasted(image, cover, large._replace(x=target.x + across * target.width))
            box = ABSENT if abs(across) < 0.7 else box
        yield image, box


def returning(clip, rng):
    """Every 90 frames the target vanishes for 20, and comes back in another part of the frame."""
    shift = np.zeros(2)
    for index, (image, box) in enumerate(clip):
        target = Placement.of(box)
        if 30 <= index % 90 < 50:
            large = target._replace(width=1.6 * target.width, height=1.6 * target.height)
            image, box = _pasted(image, _patch(image, _elsewhere(image, large)), large), ABSENT
        elif index % 90 == 50:
            shift = rng.uniform(0.2, 0.8, 2) * image.shape[1::-1] - target.centre
        shift = shift if box is ABSENT else _kept_in_view(image, box, shift)
        yield _slid(image, box, shift, cv2.BORDER_WRAP)


def _kept_in_view(image, box, shift):
    room = image.shape[1::-1] - box[:2] - box[2:]
    return shift.clip(np.minimum(-box[:2], 0), np.maximum(room, 0))


def _slid(image, box, shift, border):
    x, y = np.rint(shift).astype(int).tolist()
    height, width = image.shape[:2]
    padded = cv2.copyMakeBorder(image, max(y, 0), max(-y, 0), max(x, 0), max(-x, 0), border)
    return padded[max(-y, 0) :, max(-x, 0) :][:height, :width].copy(), np.add(box, (x, y, 0, 0))


def _elsewhere(image, place):
    size = np.array(image.shape[1::-1])
    return place.at((place.centre + size / 2) % size)


def _patch(image, place):
    return cv2.getRectSubPix(image, (round(place.width), round(place.height)), place[:2])


def _pasted(image, patch, place, round_off=False):
    x, y, w, h = map(round, place.box)
    left, top = max(x, 0), max(y, 0)
    image = image.copy()
    under = image[top : max(y + h, 0), left : max(x + w, 0)]
    if under.size:
        radius = np.hypot(np.linspace(-1, 1, w), np.linspace(-1, 1, h)[:, None])
        opacity = (5 * (1.2 - radius)).clip(0, 1) if round_off else np.ones((h, w))
        part = np.s_[top - y : top - y + under.shape[0], left - x : left - x + under.shape[1]]
        under[:] = under + opacity[part][..., None] * (
            1.0 * cv2.resize(patch, (w, h))[part] - under
        )
    return image
