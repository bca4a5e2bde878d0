"""Textured things on a textured wall, wherever a test puts them."""

from functools import cache

import cv2
import numpy as np

SIZE = (320, 240)
SIDE = 36


@cache
def _wall():
    tiles = np.random.default_rng(99).integers(90, 170, (30, 40, 3), np.uint8)
    return cv2.resize(tiles, SIZE, interpolation=cv2.INTER_CUBIC)


@cache
def _sprite(look):
    rng = np.random.default_rng(look)
    colours = np.array([(20, 20, 220), (240, 230, 40), (10, 10, 10), (30, 220, 230)], np.uint8)
    tiles = rng.permutation(colours)[rng.integers(0, 3, (4, 4))]
    return cv2.resize(tiles, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)


def thing(x, y, look=0, scale=1.0, degrees=0.0):
    """By its centre."""
    return x, y, look, scale, degrees


def box_of(thing):
    x, y, _, scale, _ = thing
    return x - scale * SIDE / 2, y - scale * SIDE / 2, scale * SIDE, scale * SIDE


def picture(*things):
    """Later things are in front."""
    image, middle = _wall().copy(), (SIDE - 1) / 2
    for x, y, look, scale, degrees in things:
        place = cv2.getRotationMatrix2D((middle, middle), degrees, scale)
        place[:, 2] += x - SIDE / 2, y - SIDE / 2
        cv2.warpAffine(_sprite(look), place, SIZE, image, borderMode=cv2.BORDER_TRANSPARENT)
    return image
