"""Show a running pipeline's frames in an OpenCV window, each with its own boxes. Esc ends it."""

import cv2

from kinopsis.stream import subscribe

for frame, found in subscribe(["frames", "tracks"]):
    image = frame.image.copy()  # frames are read-only
    for track in found.tracks:
        cv2.rectangle(image, [round(side) for side in track.box], (0, 200, 255), 2)
    cv2.imshow("Kinopsis", image)
    print(f"frame {frame.index}: {len(found.tracks)} targets", flush=True)
    if cv2.waitKey(1) == 27:
        break
