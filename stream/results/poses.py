"""poses.csv, trajectories in the TUM and KITTI formats, and the map as a PLY point cloud."""

import csv
from collections import Counter
from pathlib import Path

import numpy as np

from kinopsis.core.geometry.rigid import pose_matrix, pose_row
from kinopsis.stream.messages.odometry import Map, Pose
from kinopsis.stream.results.base import ResultWriter
from kinopsis.stream.results.tables import Tables

_POSE = ("tx", "ty", "tz", "qx", "qy", "qz", "qw")
_COLUMNS = (
    "frame,time,map,state,tx,ty,tz,qx,qy,qz,qw,"
    "sigma_tx,sigma_ty,sigma_tz,sigma_rx,sigma_ry,sigma_rz,"
    "odom_tx,odom_ty,odom_tz,odom_qx,odom_qy,odom_qz,odom_qw,"
    "vx,vy,vz,wx,wy,wz,heading_x,heading_y,heading_z,heading_sigma,"
    "time_to_contact,time_to_contact_sigma,scale,calibrated,focal_length,reason"
)


class PosesWriter(ResultWriter):
    reads = (Pose, Map)
    files = (
        "poses.csv",
        "trajectory.txt",
        "trajectory_kitti.txt",
        "trajectory_refined.txt",
        "map.ply",
    )

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._tables = Tables(folder, {"poses.csv": _COLUMNS})
        self._table = self._tables["poses.csv"]
        self._posed: Counter[int] = Counter()  # frames in each map
        self._map: Map | None = None

    def write(self, message: Pose | Map) -> None:
        if isinstance(message, Map):
            self._map = message
            return
        self._posed[message.map] += message.state == "tracking"
        world, odom, covariance = (
            message.world_from_camera,
            message.odom_from_camera,
            message.covariance,
        )
        self._table.writerow(
            [
                *(message.index, f"{message.time:.6f}", message.map, message.state),
                *_cells(None if world is None else pose_row(world), 7, ".9g"),
                *_cells(None if covariance is None else np.sqrt(covariance.diagonal()), 6),
                *_cells(None if odom is None else pose_row(odom), 7, ".9g"),
                *_cells(message.velocity, 3),
                *_cells(message.angular_velocity, 3),
                *_cells(message.heading, 3),
                *_cells(message.heading_sigma),
                *_cells(message.time_to_contact),
                *_cells(message.time_to_contact_sigma),
                *(message.scale, int(message.calibrated), f"{message.focal_length:.2f}"),
                message.reason,
            ]
        )

    def close(self) -> None:
        self._tables.close()
        self._write_trajectories()
        self._write_refined()
        self._write_points()

    def _write_trajectories(self) -> None:
        """KITTI's format has no times, so it needs a row for every frame: gaps repeat a pose."""
        longest = str(max(self._posed, key=self._posed.__getitem__, default=0))
        matrix = np.eye(4)
        with (
            (self.folder / "poses.csv").open(newline="", encoding="utf-8") as table,
            (self.folder / "trajectory.txt").open("x") as tum,
            (self.folder / "trajectory_kitti.txt").open("x") as kitti,
        ):
            for row in csv.DictReader(table):
                if row["map"] == longest and row["state"] == "tracking":
                    print(row["time"], *(row[name] for name in _POSE), file=tum)
                    matrix = pose_matrix(np.array([row[name] for name in _POSE], float))
                print(*_cells(matrix[:3], 12, ".9e"), file=kitti)

    def _write_refined(self) -> None:
        with (self.folder / "trajectory_refined.txt").open("x") as file:
            final = self._map
            if final and final.trajectory is not None and final.trajectory_times_ns is not None:
                for time, row in zip(final.trajectory_times_ns, final.trajectory, strict=True):
                    print(f"{time / 1e9:.6f}", *_cells(row, 7, ".8g"), file=file)

    def _write_points(self) -> None:
        rows = np.column_stack([self._map.points, self._map.sigmas]) if self._map else np.empty(0)
        header = [
            "ply",
            "format binary_little_endian 1.0",
            f"comment scale {self._map.scale if self._map else 'arbitrary'}",
            f"element vertex {len(rows)}",
            *(f"property float {name}" for name in ("x", "y", "z", "sigma")),
            "end_header\n",
        ]
        with (self.folder / "map.ply").open("xb") as file:
            file.write("\n".join(header).encode() + rows.astype("<f4").tobytes())


def _cells(values: np.ndarray | float | None, count: int = 1, style: str = ".5g") -> list[str]:
    return [""] * count if values is None else [format(x, style) for x in np.ravel(values).tolist()]
