"""Recordings made without a pipeline, and bags as other programs write them."""

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from kinopsis.stream import open_source
from kinopsis.stream.recording.layout import Header
from kinopsis.stream.recording.pictures import LosslessEncoder
from kinopsis.stream.recording.writer import RecordingWriter
from support.clips import numbered

EPOCH = 1_700_000_000


def record(source, path, also=lambda writer, frame: None, **options):
    """Store a source's frames as the recorder does, and return them."""
    opened, lossless = open_source(source, **options), LosslessEncoder()
    opened.keep_packets = True
    writer, frames = RecordingWriter(path, Header(id="test")), []
    for frame in opened:
        writer.write("packets", opened.packets or lossless.encode(frame), frame.index)
        also(writer, frame)
        frames.append(frame)
        if frame.index % 5 == 4:
            writer.flush()
    writer.close()
    return frames


def encoded(image, encoding):
    """The values that a ROS driver would send for this BGR image."""
    if encoding.startswith("bayer_"):
        mosaic = np.empty(image.shape[:2], np.uint8)
        for place, colour in enumerate(encoding[6:10]):
            cell = np.s_[place // 2 :: 2, place % 2 :: 2]
            mosaic[cell] = image[cell][..., "bgr".index(colour)]
        return mosaic
    conversions = {
        "rgb8": cv2.COLOR_BGR2RGB,
        "rgba8": cv2.COLOR_BGR2RGBA,
        "mono8": cv2.COLOR_BGR2GRAY,
        "mono16": cv2.COLOR_BGR2GRAY,
        "yuv422": cv2.COLOR_BGR2YUV_UYVY,
    }
    values = cv2.cvtColor(image, conversions[encoding]) if encoding in conversions else image
    return (values * np.uint16(257)).astype(">u2") if encoding == "mono16" else values


def write_bag(path, storage, cameras, count=12, stamped=True, compression=None):
    """`cameras` gives each image topic's encoding, or "jpeg". Rows are padded; 10 frames/s."""
    ros1 = storage == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    if ros1:
        writer = rosbag1.Writer(path)
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression and ros1:
        writer.set_compression(writer.CompressionFormat[compression])
    elif compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}

    def make(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    def write(topic, number, name, *fields):
        time = EPOCH * 10**9 + number * 10**8
        stamp = make("builtin_interfaces/Time", *divmod(time * stamped, 10**9))
        message = make(name, make("std_msgs/Header", *[number] * ros1, stamp, "camera"), *fields)
        kind = message.__msgtype__
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, kind, typestore=store)
        writer.write(connections[topic], time + 30_000_000, serialize(message, kind))

    lens = "plumb_bob", np.array([-0.1, 0.02, 0, 0, 0])
    raw = np.array([80.0, 0, 47, 0, 81, 31, 0, 0, 1])
    rectified = np.array([70.0, 0, 48, 0, 0, 71, 32, 0, 0, 0, 1, 0])
    info = 64, 96, *lens, raw, np.eye(3).ravel(), rectified, 0, 0
    roi = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    with writer:
        for number in range(count):
            for topic, encoding in cameras.items():
                if encoding == "jpeg":
                    data = cv2.imencode(".jpg", numbered(number))[1].ravel()
                    write(topic, number, "sensor_msgs/CompressedImage", "bgr8; jpeg", data)
                else:
                    rows = encoded(numbered(number), encoding).reshape(64, -1).view(np.uint8)
                    rows = np.pad(rows, [(0, 0), (0, 8)])
                    layout = 64, 96, encoding, 1, rows.shape[1], rows.ravel()
                    write(topic, number, "sensor_msgs/Image", *layout)
                beside = f"/{topic.split('/')[1]}/camera_info"
                write(beside, number, "sensor_msgs/CameraInfo", *info, roi)
    return path
