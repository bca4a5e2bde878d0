"""Name the system behind each of 20 signals by its nearest neighbour, with each distance."""

import numpy as np

from kinopsis.core.dynamics.distances import chordal_distances, martin_distances
from kinopsis.core.dynamics.kernels import TraceKernel, repair_gram
from kinopsis.core.dynamics.methods import fit_system
from kinopsis.core.synthetic.systems import random_system

kinds = np.arange(20) % 4
signals = [random_system(kind).simulate(400, seed)[100:] for seed, kind in enumerate(kinds)]
systems = [fit_system(signal, "subspace", order=4) for signal in signals]

for name, distances in {
    "Martin": martin_distances(systems),
    "chordal": chordal_distances(systems),
    "trace kernel, initial state only": TraceKernel(inputs=False).distances(systems),
    "trace kernel, with the input": TraceKernel().distances(systems),
}.items():
    np.fill_diagonal(distances, np.inf)
    print(f"{name}: {np.sum(kinds[distances.argmin(axis=1)] == kinds)} of 20")

gram = repair_gram(TraceKernel().gram(systems))  # for sklearn's SVC(kernel="precomputed")
print(f"The Gram matrix's least eigenvalue is {np.linalg.eigvalsh(gram)[0]:.1f}")
