"""Run a script with stand-ins for ROS 2, which print what it publishes.

The messages have exactly the fields of the real definitions, as rosbags ships them.
"""

import json
import runpy
import sys
from dataclasses import asdict, field, make_dataclass
from functools import partial
from types import SimpleNamespace as Module

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

DEFINITIONS = get_typestore(Stores.ROS2_JAZZY).fielddefs


def message(name):
    fields = [
        (
            key,
            object,
            field(default_factory=partial(message, inner) if kind == Nodetype.NAME else str),
        )
        for key, (kind, inner) in DEFINITIONS[name][1]
    ]
    return make_dataclass("Message", fields, slots=True)()


stamp = Module(to_msg=partial(message, "builtin_interfaces/msg/Time"))
publisher = Module(publish=lambda sent: print(json.dumps(asdict(sent))))
node = Module(create_publisher=lambda *_: publisher, get_clock=lambda: Module(now=lambda: stamp))
sys.modules |= {
    "rclpy": Module(init=dict, ok=lambda: True, try_shutdown=dict, create_node=lambda _: node),
    "tf2_ros": Module(TransformBroadcaster=lambda _: Module(sendTransform=list)),
    "geometry_msgs.msg": Module(
        TransformStamped=partial(message, "geometry_msgs/msg/TransformStamped")
    ),
    "nav_msgs.msg": Module(Odometry=partial(message, "nav_msgs/msg/Odometry")),
}
runpy.run_path(sys.argv[1], run_name="__main__")
