"""MNIST on a build's back-annotated model, compared with the same design on assumed delays.

Usage: python scripts/routed-mnist.py PROJECT MNIST_DIRECTORY [TRAINING_IMAGES]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import rclab_hw

project, data, *optional_arguments = sys.argv[1:]
design = rclab_hw.load_design(Path(project, "design.json"))
stimulus = rclab_hw.load_stimulus(
    design, data, limit=int(optional_arguments[0]) if optional_arguments else None
)
assumed_url, routed_url = "mock://", f"mock://?build={project}"
tests = {
    assumed_url: [assumed_url, routed_url],
    routed_url: [routed_url, f"{routed_url}&delay_scale=0.95", f"{routed_url}&delay_scale=1.05"],
}
for trained_on, urls in tests.items():
    with TemporaryDirectory() as directory, rclab_hw.connect(trained_on, design) as device:
        device.load(length=24)
        rclab_hw.acquire(device, stimulus, run := Path(directory, "run.h5"))
        model = rclab_hw.train(run)
    for url in urls:
        report = rclab_hw.predict(model, data, url, split="test", other_build=True).report
        print(f"trained on {trained_on}, tested on {url}: {report['accuracy']:.2%}", flush=True)
