"""Find a system's order and poles through noise, which biases a first-order autoregression."""

from kinopsis.core.dynamics.autoregression import fit_autoregression
from kinopsis.core.dynamics.subspace import identify_subspace
from kinopsis.core.synthetic.systems import pole_error, random_system

true = random_system(seed=0, order=6, outputs=8, noise=2)
signal = true.simulate(3000)

found = identify_subspace(signal)
print(f"Order {found.order}, truly {true.order}")
for name, system in ("subspace", found), ("autoregression", fit_autoregression(signal, 6)):
    print(f"Pole error by {name}: {pole_error(system.poles, true.poles):.3f}")
