"""A vocabulary for ORB-SLAM3, whose wheel ships none: the stock tree's shape, with fewer words."""

import cv2
import numpy as np

BRANCHES, DEPTH, IMAGES_PER_VIDEO = 10, 6, 60


def descriptors_of(video):
    capture, orb = cv2.VideoCapture(str(video)), cv2.ORB_create(1000)
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    for index in range(count):
        image = capture.read()[1]
        if index % max(count // IMAGES_PER_VIDEO, 1) == 0:
            yield orb.detectAndCompute(image, None)[1]


def clusters(signs, random):
    """k-majority on bits written as +1 and -1. Yields each centre and its rows."""
    centres = signs[random.choice(len(signs), BRANCHES, replace=False)]
    for _ in range(6):
        members = np.eye(BRANCHES, dtype=np.float32)[(signs @ centres.T).argmax(1)]
        centres = np.where(members.T @ signs > 0, np.float32(1), np.float32(-1))
    nearest = (signs @ centres.T).argmax(1)
    for each in np.unique(nearest):
        yield centres[each], np.flatnonzero(nearest == each)


def vocabulary(videos):
    """DBoW2's text: a line for each node, whose id is its line's number. No final newline."""
    images = [found for video in videos for found in descriptors_of(video) if found is not None]
    sources = np.arange(len(images)).repeat([len(found) for found in images])
    signs = 2 * np.unpackbits(np.vstack(images), axis=1).astype(np.float32) - 1
    lines, random = [f"{BRANCHES} {DEPTH} 0 0"], np.random.default_rng(0)

    def branch(parent, rows, depth):
        for centre, members in clusters(signs[rows], random):
            leaf = depth == DEPTH or len(members) <= BRANCHES
            rarity = np.log(len(images) / len(set(sources[rows[members]]))) * leaf
            word = " ".join(map(str, np.packbits(centre > 0)))
            lines.append(f"{parent} {leaf:d} {word} {rarity:.5f}")
            if not leaf:
                branch(len(lines) - 1, rows[members], depth + 1)

    branch(0, np.arange(len(signs)), 1)
    return "\n".join(lines)
