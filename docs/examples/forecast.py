"""Find a ring for a chaotic series, train it, and let the simulated chip run on past the end."""

import numpy as np

import rclab_hw
from rclab_hw.tasks.benchmarks import mackey_glass
from rclab_hw.workflows.ring_search import save_surface

known, future = np.split(mackey_glass(3050), [3000])

found = rclab_hw.search(rclab_hw.design("ring", "tuned", nodes=60), known, rounds=100)
save_surface(found, "surface.png")

with rclab_hw.connect("mock://", found.design) as device:
    rclab_hw.acquire(device, rclab_hw.load_stimulus(found.design, known), "run.h5")
    model = rclab_hw.train("run.h5")
    free = model.predict_series(device, known, on_chip=True, free_run=len(future))

print(
    "One step ahead, NMSE {nmse:.2g}; a linear filter, {baseline_nmse:.2g}".format(**model.report)
)
print(f"Largest error in 50 free steps: {np.abs(free.columns['predicted'] - future).max():.2g}")
