"""Images in, poses out: the features node and the sfm node in one process.

pose = Odometry(camera).update(image, time)  # .state, .world_from_camera
"""

from kinopsis.core.arrays import Image
from kinopsis.core.features.tracker import FeatureTracker
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.sfm.atlas import Atlas
from kinopsis.core.sfm.estimates import PoseEstimate
from kinopsis.core.sfm.estimator import Options
from kinopsis.core.sfm.methods import Method, estimator
from kinopsis.core.sfm.motion import Mounting
from kinopsis.core.threads import one_thread


class Odometry:
    """With no camera the focal length is estimated. `sfm` has the map."""

    def __init__(
        self,
        camera: Camera | None = None,
        seed: int = 0,
        *,
        camera_height: float | None = None,
        mounting: Mounting | None = None,
        method: Method = "bundle",
        atlas: Atlas | None = None,
    ) -> None:
        options = Options(camera_height=camera_height, mounting=mounting)
        self._features = FeatureTracker()
        self.sfm = estimator(method, camera, seed, options, atlas)

    @one_thread
    def update(self, image: Image, time: float, speed: float | None = None) -> PoseEstimate:
        """`speed`, in metres a second from a wheel, makes the scale metric."""
        return self.sfm.update(self._features.update(image, time), time, speed)
