"""The identification methods: exactness, speed beside nfoursid, and the paper's demonstrations.

    python benchmarks/identification.py DATA [PART]... [--peer-python PYTHON_WITH_NFOURSID]

DATA holds stills, textures/whole and gait/{weizmann,gist}. With no part named, those on speed run.
The distance matrices and samples of synthesis are drawn into --pictures.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import get_args

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import cv2
import numpy as np
from matplotlib.figure import Figure
from scipy.linalg import subspace_angles
from scipy.signal import lfilter

from kinopsis.core.dynamics.distances import chordal_distances, martin_distances
from kinopsis.core.dynamics.factor_model import fit_factor_model
from kinopsis.core.dynamics.kernels import TraceKernel
from kinopsis.core.dynamics.methods import Method, fit_system
from kinopsis.core.dynamics.non_gaussian import fit_non_gaussian, system_zeros
from kinopsis.core.dynamics.reduction import principal_components
from kinopsis.core.dynamics.subspace import identify_subspace
from kinopsis.core.dynamics.walks import evenly_sampled, fit_walk
from kinopsis.core.recognition.clips import samples
from kinopsis.core.recognition.methods import centred_signal
from kinopsis.core.recognition.training import plan
from kinopsis.core.synthetic.systems import pole_error, random_system, through_noisy_pixels
from kinopsis.core.texture.dynamic import fit_dynamic_texture
from kinopsis.core.texture.still import fit_still_texture
from kinopsis.stream import open_source
from kinopsis.stream.joints import read_joints
from kinopsis.stream.training import open_folder
from kinopsis.stream.video_writer import VideoWriter

ORDER, DISCOUNT = 8, 0.05  # of the kernel comparison, as in `train`
NFOURSID = """
import sys, time, numpy, pandas
from nfoursid.nfoursid import NFourSID
for signal in numpy.load(sys.argv[1]):
    table = pandas.DataFrame(signal).rename(columns=str)
    began = time.process_time()
    fit = NFourSID(table, list(table.columns), num_block_rows=int(sys.argv[3]))
    fit.subspace_identification()
    A = fit.system_identification(int(sys.argv[2]))[0].a
    print(time.process_time() - began, *numpy.linalg.eigvals(A))
"""


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def timed(function, *arguments):
    began = time.process_time()
    return function(*arguments), time.process_time() - began


def read(path):
    with open_source(path) as source:
        return np.array([frame.image for frame in source])


def seam(picture):
    """The step across the worse seam, against the mean step between neighbouring lines."""
    steps = [
        np.abs(np.roll(lines, -1, axis=0) - lines).mean(axis=1)
        for lines in (picture.astype(float), picture.T.astype(float))
    ]
    return max(each[-1] / each.mean() for each in steps)


def stills(options):
    header("512x512", "method", "fit, s", "worst lag misfit", "seam, input", "seam, 700 rows")
    for method in "reciprocal", "field":
        results, tiles = [], []
        for path in sorted((options.data / "stills").glob("*.png")):
            image = read(path)[0]
            texture, seconds = timed(fit_still_texture, image, method)
            model, picture = texture.model, texture.synthesize(700)
            if method == "field":
                misfit = np.abs(model.covariances() - model.lags).max() / model.lags.max()
            else:
                misfit = max(process.misfit() for process in model)
            results.append((seconds, misfit, seam(image), seam(picture)))
            tiles.append(np.vstack([image[:256, :256], np.roll(picture, 128, (0, 1))[:256, :256]]))
        cv2.imwrite(options.pictures / f"stills-{method}.png", np.hstack(tiles))
        seconds, misfit, before, after = np.max(results, axis=0)
        cells = f"{seconds:.2f}", f"{misfit:.0e}", f"{before:.1f}", f"{after:.1f}"
        row(f"worst of {len(results)}", method, *cells)


def films(options):
    header("textures/whole", "fit, s", "ms a frame", "largest pole", "contrast", "motion")
    clips = [read(path) for path in sorted((options.data / "textures/whole").glob("*/*.mp4"))]
    for method in get_args(Method):
        results, tiles = [], []
        for clip in clips:
            texture, fitting = timed(fit_dynamic_texture, clip, method)
            made, making = timed(list, islice(texture.frames(), 1000, 1500))
            new, old = (np.array(each)[..., 0].astype(np.float32) for each in (made, clip))
            contrast = np.sqrt(new.var(axis=0).mean() / old.var(axis=0).mean())
            motion = np.diff(new, axis=0).std() / np.diff(old, axis=0).std()
            pole = np.abs(texture.system.poles).max()
            results.append((fitting, making / 1.5, pole, contrast, motion))
            tiles.append(np.vstack([clip[0], *made[::250]]))
        cv2.imwrite(options.pictures / f"films-{method}.png", np.hstack(tiles))
        least, most = np.min(results, axis=0), np.max(results, axis=0)
        spans = (f"{least[column]:.2f} to {most[column]:.2f}" for column in (3, 4))
        row(method, f"{most[0]:.2f}", f"{most[1]:.2f}", f"{most[2]:.3f}", *spans)


def sizes(options):
    """The whole command, on 5 s of tinted, enlarged sea and on one of its frames with grain."""
    header("input", "clip: start and fit, s", "ms a frame", "x real time", "picture, s", "peak MB")
    sea = (read(next((options.data / "textures/whole/sea").iterdir())) * [1, 0.9, 0.7]).astype("B")

    def command(*arguments):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        program = Path(sys.executable).with_name("kinopsis")
        subprocess.run(
            [program, "synthesize", "--overwrite", *arguments], check=True, capture_output=True
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

    for size in (320, 240), (1280, 720), (1920, 1080), (3840, 2160):
        with tempfile.TemporaryDirectory() as folder:
            with VideoWriter(f"{folder}/in.mp4", 30, preset="veryfast") as writer:
                for frame in sea[:150]:
                    writer.write(large := cv2.resize(frame, size))
            grain = np.random.default_rng(0).integers(0, 20, large.shape, np.uint8)
            cv2.imwrite(f"{folder}/in.png", cv2.add(large, grain))
            film = f"{folder}/in.mp4", "--out", f"{folder}/out.mp4", "--seconds"
            count = 3000 if size[0] < 1000 else 300
            start = command(*film, "0.01")
            each = (command(*film, str(count / 30)) - start) / count
            picture = command(f"{folder}/in.png", "--out", f"{folder}/out.png")
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
        cells = f"{start:.1f}", f"{1e3 * each:.1f}", f"{1 / 30 / each:.1f}", f"{picture:.1f}"
        row("{}x{}".format(*size), *cells, peak)


def subspace(options):
    header("outputs, samples, order", "method", "ms", "times ours", "pole error")
    for outputs, count, order in (20, 300, 10), (3, 1000, 4), (10, 2000, 8):
        systems = [random_system(seed, order, outputs) for seed in range(30)]
        signals = [system.simulate(count, seed) for seed, system in enumerate(systems)]
        fits = [timed(identify_subspace, signal, order) for signal in signals]
        results = {"Kinopsis": [(seconds, found.poles) for found, seconds in fits]}
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file.name, signals)
            for rows in (2, 5) if options.peer_python else ():
                arguments = options.peer_python, "-c", NFOURSID, file.name, str(order), str(rows)
                lines = subprocess.check_output(arguments, text=True).splitlines()
                numbers = [[complex(word) for word in line.split()] for line in lines]
                results[f"nfoursid, {rows} block rows"] = [(n[0].real, n[1:]) for n in numbers]
        ours = np.median([seconds for _, seconds in fits])
        for name, found in results.items():
            times, poles = zip(*found, strict=True)
            error = np.mean(list(map(pole_error, poles, [system.poles for system in systems])))
            cells = f"{1e3 * np.median(times):.1f}", f"{np.median(times) / ours:.1f}"
            row(f"{outputs}, {count}, {order}", name, *cells, f"{error:.3f}")


def factors(_):
    header("samples", "loadings, degrees", "by PCA", "noise variances", "p, n and r all right")
    spread = np.geomspace(0.1, 4, 60)
    for count in 1000, 4000, 16_000, 64_000:
        results = []
        for seed in range(20):
            system = random_system(seed, order=4, outputs=4, inputs=2, noise=0)
            signal, L = through_noisy_pixels(system.simulate(count, seed), spread, 100 + seed)
            model = fit_factor_model(signal)
            reductions = model.reduction, principal_components(signal, 4)
            angles = [np.degrees(subspace_angles(each.loadings, L).max()) for each in reductions]
            noise = np.median(np.abs(model.noise / spread**2 - 1))
            results.append((*angles, noise, model.dimensions == (4, 4, 2)))
        lagged, principal, noise, _ = np.median(results, axis=0)
        right = sum(result[-1] for result in results)
        row(count, f"{lagged:.1f}", f"{principal:.1f}", f"{noise:.1%}", f"{right} of 20")


def walks(options):
    """The size of each 200 frames of 10,000, against that of the recorded walk."""
    header("gist", "has a cycle", "smallest", "largest", "walks within 0.8 to 1.25")
    tables = [read_joints(path) for path in sorted((options.data / "gait/gist").glob("*/*.csv"))]
    for method in "periodic", "autoregression":
        results = []
        for table in tables:
            system, _ = fit_walk(table.times, table.positions, method)
            poses = evenly_sampled(table.times, table.positions)[0]
            true = (poses - poses.mean(axis=1, keepdims=True)).var(axis=0).sum()
            made = np.sqrt(system.simulate(10_000).reshape(50, 200, -1).var(axis=1).sum(1) / true)
            results.append((system.periodic > 0, made.min(), made.max()))
        cyclic, least, most = np.transpose(results)
        steady = f"{np.sum((least > 0.8) & (most < 1.25))} of {len(tables)}"
        row(method, int(cyclic.sum()), f"{least.min():.2f}", f"{most.max():.2f}", steady)


def phase(_):
    """A zero at -0.5 or at -2 gives one spectrum. Count the signals put on the right side."""
    counts = 300, 1000, 3000
    header("input", *(f"{count} samples" for count in counts))
    for name, draw in {
        "exponential": np.random.Generator.exponential,
        "uniform": np.random.Generator.uniform,
        "Laplace": np.random.Generator.laplace,
        "Gaussian": np.random.Generator.normal,
    }.items():
        right = dict.fromkeys(counts, 0)
        for count in counts:
            for seed in range(100):
                inputs = draw(np.random.default_rng(seed), size=count + 50)
                signal = lfilter([1, 2] if seed % 2 else [2, 1], [1, -0.6], inputs)[50:]
                right[count] += (abs(system_zeros(fit_non_gaussian(signal, 1))[0]) > 1) == seed % 2
        row(name, *(f"{number}%" for number in right.values()))


def gait_signals(folder):
    """The centred signals that `train` sees, each of a whole clip; with labels and people."""
    clips, kind = open_folder(folder, "gait")
    recipe, signals = plan(clips, kind), []
    for clip in clips:
        times, values = zip(*samples(recipe, clip), strict=True)
        signals.append(centred_signal(recipe, evenly_sampled(times, values)[0]))
    return signals, np.array([c.label for c in clips]), np.array([c.group for c in clips])


def kernels(options):
    """Nearest-neighbour errors. No neighbour is of the same person."""
    measures = {
        "Martin": lambda systems: martin_distances(systems, None, DISCOUNT),
        "chordal": lambda systems: chordal_distances(systems, None, DISCOUNT),
        "initial state only": TraceKernel(DISCOUNT, inputs=False).distances,
        "with the input": TraceKernel(DISCOUNT).distances,
    }
    header("set", "model", *measures)
    figure = Figure((9, 8.6), dpi=90, layout="constrained")
    for name, panels in zip(("weizmann", "gist"), figure.subplots(2, 2), strict=True):
        signals, labels, people = gait_signals(options.data / "gait" / name)
        for method in "autoregression", "non-gaussian":
            systems = [fit_system(signal, method, ORDER) for signal in signals]
            cells, drawn = [], []
            for title, measure in measures.items():
                distances = measure(systems)
                nearest = np.where(people[:, None] == people, np.inf, distances).argmin(axis=1)
                wrong = labels[nearest] != labels
                cells.append(f"{wrong.sum()} ({wrong.mean():.1%})")
                drawn.append((f"{name}, {title}: {wrong.sum()} wrong", distances, nearest))
            row(f"{name}, {len(labels)}", method, *cells)
        for axes, panel in zip(panels, drawn[2:], strict=True):
            draw_distances(axes, labels, *panel)
    figure.savefig(options.pictures / "kernel-distances.png")


def draw_distances(axes, labels, title, distances, nearest):
    low, high = np.sqrt(np.percentile(distances[distances > 0], [1, 90]))
    axes.imshow(np.sqrt(distances), cmap="gray", vmin=low, vmax=high)
    colours = np.where(labels[nearest] == labels, "deepskyblue", "red")
    axes.scatter(nearest, range(len(labels)), s=14, c=colours, marker="x", linewidths=1)
    names, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
    axes.set_xticks(firsts + (counts - 1) / 2, names, rotation=25, ha="right")
    axes.set_yticks(firsts + (counts - 1) / 2, names)
    axes.set_title(title)


def main():
    parts = {
        f.__name__: f for f in (subspace, stills, sizes, films, factors, walks, phase, kernels)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--peer-python")
    parser.add_argument("--pictures", type=Path, default=Path("build/identification"))
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    options.pictures.mkdir(parents=True, exist_ok=True)
    for name in options.parts or list(parts)[:3]:
        parts[name](options)


if __name__ == "__main__":
    main()
