"""Print the positions of a running pipeline, with only pyzmq and msgpack."""

import os

import msgpack
import zmq

folder = f"{os.environ.get('KINOPSIS_BUS') or '/tmp'}/kinopsis-{os.getuid()}/default"
socket = zmq.Context().socket(zmq.SUB)
socket.subscribe(b"\x8a")  # whole envelopes only
socket.connect(f"ipc://{folder}/pose.sock")
while not (envelope := msgpack.unpackb(socket.recv()))["end"]:
    pose = envelope["body"]
    if pose["state"] == "tracking":
        print(pose["index"], *(row[3] for row in pose["world_from_camera"][:3]), flush=True)
