"""Replayed steps against eager ones: CUDA graphs on a GPU, and on the CPU a mock with their constraints."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from benchmark.models import fc_ae
from benchmark.models.beatgan import BeatGan
from benchmark.models.cnn import Cnn
from benchmark.models.contract import make_training_data, recording
from benchmark.models.gdn import Gdn
from benchmark.models.lstm_ae import LstmAe
from benchmark.models.lstm_vae import LstmVae
from benchmark.models.nasa_lstm import NasaLstm
from benchmark.models.ocan import Ocan
from benchmark.models.tcn_ae import TcnAe
from benchmark.models.tevae import AttentiveVae, TeVae
from benchmark.models.tranad import TranAd
from benchmark.models.uae import Uae
from benchmark.models.usad import Usad
from benchmark.training import graphs, recurrent
from tests.helpers import REQUIRES_GPU

HOST_TRANSFER_OPERATIONS = {"_local_scalar_dense", "nonzero", "lift_fresh", "equal"}


class MockGraph(TorchDispatchMode):
    """Replays the captured torch operations on their original memory, without the Python code between them."""

    def __new__(cls, num_rng_states=8):
        return super().__new__(cls)

    def __init__(self, num_rng_states=8):
        super().__init__()
        self.operations, self.generators, self.is_first_replay, self.num_rng_states = [], set(), True, num_rng_states

    def capture_begin(self, pool):
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    def pool(self):
        return None

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        assert operation.overloadpacket.__name__ not in HOST_TRANSFER_OPERATIONS, f"{operation} cannot be recorded"
        if generator := (keywords or {}).get("generator"):
            self.generators.add(generator._cdata)
            assert len(self.generators) <= self.num_rng_states
        pinned = tree_map_only(torch.Tensor, torch.detach, (arguments, keywords or {}))
        result = operation(*arguments, **keywords or {})
        if operation.namespace == "aten" and not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            self.operations.append((operation, *pinned, tree_map_only(torch.Tensor, torch.detach, result)))
        return result

    @torch.no_grad()
    def replay(self):
        for operation, arguments, keywords, result in (
            [] if self.is_first_replay else self.operations
        ):  # the capture ran them once
            for captured, computed in zip(tree_leaves(result), tree_leaves(operation(*arguments, **keywords))):
                if captured is not None and captured.data_ptr() != computed.data_ptr():
                    captured.copy_(computed)
        self.is_first_replay = False


@pytest.fixture
def mock_graphs(monkeypatch):
    """Use the mock graph, and the code paths of a GPU, where no numba kernel applies."""
    monkeypatch.setattr(fc_ae, "AVX512", False)
    monkeypatch.setattr(recurrent, "_is_compilable", lambda inputs: False)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    monkeypatch.setattr(graphs, "use_capture_stream", lambda device: nullcontext())
    monkeypatch.setattr(torch.cuda, "CUDAGraph", MockGraph)


def fit_models(model_class, device, replaying, monkeypatch, **settings):
    """Return the errors of three models with different training lengths, and the number of replayed steps."""
    monkeypatch.setattr(graphs, "is_enabled", lambda device: replaying)
    replays, replay = [], torch.cuda.CUDAGraph.replay
    settings = {"window": 6, "batch_size": 32, "max_epochs": 7, "patience": 2, "min_delta": 0.02, "lr": 3e-3} | settings
    fits = [
        (model_class(**settings), make_training_data(recording(rows, 6, rows)), seed)
        for seed, rows in enumerate([150, 420, 260])
    ]
    for model, *_ in fits:
        model.device = device
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
        model_class.fit_together(fits)
    return [model.errors(recording(40, 6)) for model, *_ in fits], len(replays)


@pytest.mark.parametrize(
    "model_class", [Uae, fc_ae.FcAe, TcnAe, BeatGan, Ocan, LstmAe, LstmVae, NasaLstm, Cnn, Gdn, TranAd, Usad]
)
@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=REQUIRES_GPU)],
)
def test_replayed_steps_give_the_same_model(model_class, device, monkeypatch, request):
    if device == "cpu":
        request.getfixturevalue("mock_graphs")
    settings = {Ocan: {"patience": None}, Cnn: {"window": 10}, Usad: {"latent": 8}}.get(model_class, {})
    (eager_errors, eager_replay_count), (replayed_errors, replay_count) = (
        fit_models(model_class, device, is_enabled, monkeypatch, **settings) for is_enabled in (False, True)
    )
    assert eager_replay_count == 0 < replay_count
    np.testing.assert_allclose(replayed_errors, eager_errors, atol=1e-6 if device == "cpu" else 1e-4)


def test_epoch_dependent_loss_is_not_replayed(mock_graphs, monkeypatch):
    monkeypatch.setattr(AttentiveVae, "beta", property(lambda network: 5.0 * network.epoch))
    settings = {"hidden": 2, "window": 2, "max_epochs": 2}
    eager_errors, replays = fit_models(TeVae, "cpu", True, monkeypatch, **settings)
    assert replays == 0
    monkeypatch.setattr(AttentiveVae, "replayable", True)
    assert not np.allclose(fit_models(TeVae, "cpu", True, monkeypatch, **settings)[0], eager_errors, atol=1e-4)


def test_a_model_batch_with_more_generators_than_the_default_limit_is_replayed(mock_graphs, monkeypatch):
    monkeypatch.setattr(graphs, "is_enabled", lambda device: True)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    fits = [(Ocan(batch_size=32, max_epochs=2), make_training_data(recording(150, 3)), seed) for seed in range(12)]
    Ocan.fit_together(fits)
    assert len({model.losses[0][-1] for model, *_ in fits}) == 12
