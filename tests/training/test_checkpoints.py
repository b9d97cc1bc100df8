import contextlib

import numpy as np
import pytest
import torch

from benchmark.models.contract import make_training_data, recording
from benchmark.models.gdn import Gdn
from benchmark.models.lstm_vae import LstmVae
from benchmark.models.usad import Usad
from benchmark.storage.cache import Cache
from benchmark.training import checkpoints, model_batching
from benchmark.training.loop import TrainingLoop
from tests.helpers import REQUIRES_GPU


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=REQUIRES_GPU)])
@pytest.mark.parametrize("model_class", [LstmVae, Gdn, Usad])
def test_interrupted_fit_resumes_to_the_same_result_in_other_model_batches(model_class, device, tmp_path, monkeypatch):
    """After each interruption the size of the model batches changes, as it does with a GPU's free memory."""
    data = make_training_data(recording(200, 6))

    def fit_seeds(cache):
        models = [model_class(window=16, max_epochs=6, batch_size=32, lr=0.003, patience=2) for _ in range(3)]
        for seed, model in enumerate(models):
            model.device, model.scratch = device, cache and (cache, f"progress-{seed}")
        model_class.fit_together([(model, data, seed) for seed, model in enumerate(models)])
        return [model.errors(recording(60, 6, seed=1)) for model in models]

    def run_epoch_then_interrupt(loop, epoch):
        trained_epochs.append([(state.seed, epoch) for state in loop.active_states])
        run_epoch(loop, epoch)
        if len(trained_epochs) % 3 == 0:
            trained_epochs[-1].clear()  # this epoch is not saved
            raise KeyboardInterrupt

    expected, trained_epochs, run_epoch, resumed = fit_seeds(None), [], TrainingLoop._run_epoch, None
    monkeypatch.setattr(checkpoints, "INTERVAL_S", 0)
    monkeypatch.setattr(TrainingLoop, "_run_epoch", run_epoch_then_interrupt)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    for size in [3, 1, 2] * 10:
        monkeypatch.setattr(
            model_batching, "get_max_model_count", lambda network, *_, size=size: size if network.stackable else 1
        )
        with contextlib.suppress(KeyboardInterrupt):
            resumed = resumed or fit_seeds(Cache(tmp_path))
    saved_epochs = [key for keys in trained_epochs for key in keys]
    assert len(trained_epochs) > 3 and len(saved_epochs) == len(set(saved_epochs))
    np.testing.assert_allclose(resumed, expected, atol=1e-4)
