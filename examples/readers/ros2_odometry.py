"""Republish a running pipeline's poses in ROS 2, as nav_msgs/Odometry and map > odom > base_link.

The sfm node needs a `mounting`, and `camera_height` or `speed` for metres. This follows the rclpy,
tf2_ros and nav_msgs documentation; it is tested against stand-ins, and has not been run on ROS 2.
"""

import numpy as np
import rclpy
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from tf2_ros import TransformBroadcaster

from kinopsis.stream import subscribe


def fill(message, values):
    for axis, value in zip("xyzw", values, strict=False):
        setattr(message, axis, float(value))


def transform(stamp, parent, child, parent_from_child):
    message = TransformStamped()
    message.header.stamp, message.header.frame_id, message.child_frame_id = stamp, parent, child
    fill(message.transform.translation, parent_from_child[:3, 3])
    fill(message.transform.rotation, Rotation.from_matrix(parent_from_child[:3, :3]).as_quat())
    return message


rclpy.init()
node = rclpy.create_node("kinopsis")
publisher, broadcaster = node.create_publisher(Odometry, "odom", 10), TransformBroadcaster(node)
for pose in subscribe("pose"):
    if not rclpy.ok():
        break
    if pose.state != "tracking" or pose.odom_from_base is None or pose.velocity is None:
        continue
    stamp = node.get_clock().now().to_msg()
    base_from_odom = np.linalg.inv(pose.odom_from_base)
    drifting = transform(stamp, "odom", "base_link", pose.odom_from_base)
    correction = transform(stamp, "map", "odom", pose.world_from_base @ base_from_odom)
    broadcaster.sendTransform([correction, drifting])

    odometry = Odometry()
    odometry.header, odometry.child_frame_id = drifting.header, "base_link"
    fill(odometry.pose.pose.position, pose.odom_from_base[:3, 3])
    odometry.pose.pose.orientation = drifting.transform.rotation
    # A twist is that of the child frame, in its own axes.
    base_from_camera = base_from_odom @ pose.odom_from_camera
    rotation, lever = base_from_camera[:3, :3], base_from_camera[:3, 3]
    spin = rotation @ pose.angular_velocity
    fill(odometry.twist.twist.angular, spin)
    fill(odometry.twist.twist.linear, rotation @ pose.velocity - np.cross(spin, lever))
    publisher.publish(odometry)
rclpy.try_shutdown()
