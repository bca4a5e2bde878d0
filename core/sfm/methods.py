"""The two ways from corners to poses."""

from typing import TYPE_CHECKING, Literal

from kinopsis.core.errors import InputError
from kinopsis.core.geometry.camera import Camera
from kinopsis.core.sfm.atlas import Atlas
from kinopsis.core.sfm.estimator import Options, StructureFromMotion

if TYPE_CHECKING:
    from kinopsis.core.sfm.sis_odometry import SisOdometry

Method = Literal["bundle", "sis"]


def estimator(
    method: Method, camera: Camera | None, seed: int, options: Options, atlas: Atlas | None
) -> "StructureFromMotion | SisOdometry":
    if method == "bundle":
        return StructureFromMotion(camera, seed, options, atlas)
    if method != "sis":
        raise InputError(f"the method must be bundle or sis, not {method!r}")
    if options.camera_height or atlas:
        raise InputError("a camera height and a loaded map are for the method bundle, not sis")
    from kinopsis.core.sfm.sis_odometry import SisOdometry  # compiled only when it is chosen

    return SisOdometry(camera, seed, options.mounting, options.first_map)
