"""Monocular ORB-SLAM3 on one sequence, at the camera's pace, with its examples' settings.

    PYTHON_WITH_PYORBSLAM3 benchmarks/orbslam3_peer.py SEQUENCE_FOLDER

The last line is JSON: `cpu_ms` a frame over all threads, without decoding or start-up, and each
frame's map number and live pose. The vocabulary is trained once, on the sequences beside this one.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import pyorbslam3
import yaml
from orbslam3_vocabulary import vocabulary

VOCABULARY = Path(__file__).parents[1] / "build" / "orbslam3_vocabulary.txt"
VIEWER = "KeyFrameSize KeyFrameLineWidth GraphLineWidth PointSize CameraSize CameraLineWidth"


def settings(camera, rate):
    fx, _, cx, _, fy, cy, *_ = camera["camera_matrix"]["data"]
    numbers = fx, fy, cx, cy, *camera["distortion_coefficients"]["data"]
    names = "fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3"
    values = {
        "File.version": '"1.0"',
        "Camera.type": '"PinHole"',
        "Camera.RGB": 1,
        "Camera.width": camera["image_width"],
        "Camera.height": camera["image_height"],
        "Camera.fps": round(rate),
        **{f"Camera1.{name}": f"{x:.9f}" for name, x in zip(names, numbers, strict=True)},
        "ORBextractor.nFeatures": 2000 if camera["image_width"] > 1000 else 1000,
        "ORBextractor.scaleFactor": 1.2,
        "ORBextractor.nLevels": 8,
        "ORBextractor.iniThFAST": 20,
        "ORBextractor.minThFAST": 7,
        **{f"Viewer.{name}": 1.0 for name in VIEWER.split()},
        **{f"Viewer.Viewpoint{axis}": 1.0 for axis in "XYZF"},
    }
    return "%YAML:1.0\n" + "".join(f"{key}: {value}\n" for key, value in values.items())


def main(folder):
    cv2.setNumThreads(1)
    if not VOCABULARY.exists():
        VOCABULARY.parent.mkdir(exist_ok=True)
        VOCABULARY.write_text(vocabulary(sorted(folder.parent.glob("*/video.mp4"))))
    capture, images = cv2.VideoCapture(str(folder / "video.mp4")), []
    rate = capture.get(cv2.CAP_PROP_FPS)
    while (image := capture.read()[1]) is not None:
        images.append(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    capture.release()
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        print(
            settings(yaml.safe_load((folder / "camera.yaml").read_text()), rate),
            file=file,
            flush=True,
        )
        slam = pyorbslam3.Slam(
            str(VOCABULARY), file.name, pyorbslam3.Sensor.MONOCULAR, use_viewer=False
        )

    number, maps, poses, began = 0, [], [], time.process_time()
    for index, image in enumerate(images):
        before = time.thread_time()
        result = slam.track_monocular(image, index / rate)
        time.sleep(max(1 / rate - (time.thread_time() - before), 0))
        number += not result.ok and result.state != pyorbslam3.TrackingState.RECENTLY_LOST
        maps.append(number)
        poses.append(result.pose_wc.tolist() if result.ok else None)
    cpu_ms = 1000 * (time.process_time() - began) / len(images)
    slam.shutdown()
    print("\n" + json.dumps({"cpu_ms": cpu_ms, "maps": maps, "poses": poses}), flush=True)
    os._exit(0)  # its threads never end


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
