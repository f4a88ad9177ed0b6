import pytest

import rclab_hw


@pytest.fixture
def train_model(tmp_path):
    """Records data on a small ring, and returns the model as loaded from its file."""

    def record_and_train(data, inputs=1, **options):
        design = rclab_hw.design("ring", nodes=16, inputs=inputs)
        stimulus = rclab_hw.load_stimulus(design, data, **options)
        with rclab_hw.connect("mock://", design) as device:
            rclab_hw.acquire(device, stimulus, tmp_path / "run.h5", force=True, durable=False)
        rclab_hw.train(tmp_path / "run.h5").save(tmp_path / "model.h5", force=True)
        return rclab_hw.load_model(tmp_path / "model.h5")

    return record_and_train
