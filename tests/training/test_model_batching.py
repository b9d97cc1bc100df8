from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from benchmark.core.exceptions import DivergedError
from benchmark.models.beatgan import BeatGan
from benchmark.models.cnn import Cnn
from benchmark.models.contract import make_training_data, recording
from benchmark.models.fc_ae import Autoencoder, FcAe
from benchmark.models.gdn import Gdn
from benchmark.models.ocan import Ocan
from benchmark.models.tcn_ae import TcnAe
from benchmark.models.tranad import TranAd
from benchmark.models.uae import Uae
from benchmark.models.usad import Usad
from benchmark.training.dense import Perceptron, compute_mse
from benchmark.training.kernels import autoencoder
from benchmark.training.noise import RowNoise, StreamNoise
from benchmark.training.state import TrainingConfig, TrainingState
from tests.helpers import REQUIRES_GPU


@pytest.mark.parametrize("model_class", [Uae, FcAe, TcnAe, BeatGan])
def test_model_batch_equals_separate_training(model_class):
    settings = {"window": 16, "batch_size": 32, "max_epochs": 12, "patience": 1, "min_delta": 0.02, "lr": 1e-3}
    fits = [
        (make_training_data(recording(rows, 6, rows)), seed) for rows, seed in [(150, 0), (420, 1), (260, 0), (263, 2)]
    ]
    batched_models = [model_class(**settings) for _ in fits]
    model_class.fit_together([(model, *fit) for model, fit in zip(batched_models, fits)])
    assert len({len(losses) for model in batched_models for losses in model.losses}) > 1, (
        "the models should stop at different epochs"
    )
    for model, fit in zip(batched_models, fits):
        single_model = model_class(**settings)
        single_model.fit(*fit)
        assert [len(losses) for losses in single_model.losses] == [len(losses) for losses in model.losses]
        np.testing.assert_allclose(model.errors(recording(60, 6)), single_model.errors(recording(60, 6)), atol=2e-4)


@pytest.mark.parametrize(
    ("model_class", "settings"),
    [(Ocan, {"lr": 0.01}), (Gdn, {"hidden": 8}), (Cnn, {"window": 10}), (TranAd, {"window": 3}), (Usad, {"latent": 8})],
)
def test_padding_affects_neither_losses_nor_batch_statistics(model_class, settings):
    create_model = partial(model_class, batch_size=64, max_epochs=3, **settings)
    fits = [(make_training_data(recording(rows, 6, rows)), seed) for seed, rows in enumerate([150, 420, 260, 40, 50])]
    batched_models = [create_model() for _ in fits]
    model_class.fit_together([(model, *fit) for model, fit in zip(batched_models, fits)])
    for model, fit in zip(batched_models, fits):
        (single_model := create_model()).fit(*fit)
        np.testing.assert_allclose(model.errors(recording(60, 6)), single_model.errors(recording(60, 6)), atol=2e-4)


def test_model_batch_equals_torch_modules_with_adam():
    model = Uae(window=20, batch_size=32, max_epochs=3, shuffle=False, restore_best=False)
    values = recording(200, 2)
    data = replace(make_training_data(values), series=make_training_data(values).series.join_all())
    model.fit(data, 7)
    for channel in range(2):
        torch.manual_seed(7)
        layers = [nn.Linear(20, 16), nn.Tanh(), nn.Linear(16, 5), nn.Linear(5, 16), nn.Tanh(), nn.Linear(16, 20)]
        plain, windows = nn.Sequential(*layers), torch.tensor(values[:, channel]).unfold(0, 20, 1)
        optimizer = torch.optim.Adam(plain.parameters(), 1e-3)
        for batch in windows[:135].split(32) * 3:
            optimizer.zero_grad()
            nn.functional.mse_loss(plain(batch), batch).backward()
            optimizer.step()
        expected = (plain(windows) - windows)[:, -1].abs().detach()
        np.testing.assert_allclose(model.errors(values)[19:, channel], expected, atol=1e-5)


@pytest.mark.parametrize(("inputs", "code", "batch"), [(100, 5, 256), (30, 5, 37), (7, 1, 3), (48, 17, 16)])
def test_the_fused_step_equals_autograd(inputs, code, batch):
    torch.manual_seed(0)
    networks, counts = [Autoencoder(inputs, code) for _ in range(3)], [batch, 1, batch // 2 + 1]
    windows = torch.randn(3, batch, inputs) * torch.tensor([1, 30, 0.1])[:, None, None]
    sample_weights = torch.stack([(torch.arange(batch) < count) / count for count in counts])
    flat = torch.stack([nn.utils.parameters_to_vector(network.parameters()) for network in networks]).detach()
    gradients = torch.empty_like(flat)
    losses = autoencoder.run_autoencoder_step(
        windows.numpy(), sample_weights.numpy(), flat.numpy(), *networks[0].shape, gradients.numpy()
    )
    for network, model_windows, count, loss, gradient in zip(networks, windows, counts, losses, gradients):
        expected = network.double().loss(model_windows[:count, :, None].double(), None).mean()
        expected_gradient = torch.cat(
            [tensor.flatten() for tensor in torch.autograd.grad(expected, list(network.parameters()))]
        )
        assert loss == pytest.approx(expected.item(), rel=1e-5)
        assert (gradient - expected_gradient).abs().max() < 1e-5 * expected_gradient.abs().max()


def test_result_is_independent_of_thread_count():
    errors, initial_threads = [], torch.get_num_threads()
    for threads in 1, 2:
        torch.set_num_threads(threads)
        (model := Uae(window=16, max_epochs=3, batch_size=32)).fit(make_training_data(recording(200)), 0)
        assert torch.get_num_threads() == threads
        errors.append(model.errors(recording(50)))
    torch.set_num_threads(initial_threads)
    np.testing.assert_allclose(*errors, atol=1e-5)


def test_wide_layers_equal_autograd():
    layers, inputs = Perceptron([700, 130, 9, 700]), torch.rand(300, 700, requires_grad=True)
    weights, plain = list(layers.parameters()), inputs
    for index in 0, 2, 4:
        plain = plain @ weights[index] + weights[index + 1]
        plain = plain.tanh() if index < 4 else plain
    losses = compute_mse(layers(inputs), inputs.detach()).sum(), (plain - inputs.detach()).square().mean(1).sum()
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, [inputs, *weights]) for loss in losses), atol=1e-4, rtol=1e-4
    )


def test_uae_trains_only_scored_and_distinct_channels():
    values = recording(100, 4)
    values[:, 2] = values[:, 0]
    model = Uae(window=10, max_epochs=1)
    model.fit(replace(make_training_data(values), scored=(0, 2, 3)), 0)
    errors = model.errors(values)
    assert len(model.losses) == 2 and errors.shape == (100, 3) and np.allclose(errors[:, 0], errors[:, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "epoch_count", "kept_epoch"),
    [
        ({}, 4, 1),
        ({"stop_against": "previous", "restore_best": False}, 6, 5),
        ({"min_delta": 3, "restore_best": False}, 3, 2),
    ],
)
def test_early_stopping_epoch_and_restored_weights(settings, epoch_count, kept_epoch):
    state = TrainingState(nn.Linear(1, 1, bias=False), *[np.zeros(0)] * 3, seed=0)
    for epoch, loss in enumerate([3, 1, 5, 2, 2, 4, 0]):
        snapshot = partial(partial, dict, weight=torch.full((1, 1), epoch))
        if state.end_epoch(0, loss, TrainingConfig(patience=2, **settings), snapshot):
            break
    assert (len(state.losses), state.network.weight.item()) == (epoch_count, kept_epoch)


def test_learning_rate_follows_the_schedule():
    class FrozenAfterOneEpoch(FcAe):
        def get_lr_factor(self, epoch):
            return epoch == 0

    models = [FcAe(window=8, max_epochs=1), FrozenAfterOneEpoch(window=8, max_epochs=3, restore_best=False)]
    for model in models:
        model.fit(make_training_data(recording(200, 3)), 0)
    np.testing.assert_array_equal(*(model.errors(recording(30, 3)) for model in models))


def test_divergence_is_an_error():
    with pytest.raises(DivergedError, match="not finite in epoch"):
        FcAe(window=8, lr=1e30).fit(make_training_data(recording(400)), 0)


def test_normal_noise_and_dropout_distributions():
    normal = RowNoise(0, range(5, 2005)).draw_normal(torch.empty(2000, 9, 3))
    assert abs(normal.mean()) < 0.02 and abs(normal.std() - 1) < 0.02 and len(normal[:, 0, 0].unique()) > 1990
    dropped = StreamNoise([torch.Generator().manual_seed(0)], [2000], False, True).apply_dropout(
        torch.ones(2000, 27), 0.42
    )
    assert (dropped == 0).float().mean() == pytest.approx(0.42, abs=0.01) and abs(dropped.mean() - 1) < 0.02


@REQUIRES_GPU
@pytest.mark.parametrize("model_class", [Uae, FcAe, BeatGan, Usad])
def test_cuda_agrees_with_the_cpu(model_class):
    errors = []
    for device in "cpu", "cuda":
        model = model_class(window=16, max_epochs=3, batch_size=32)
        model.device = device
        model.fit(make_training_data(recording(400)), 0)
        errors.append(model.errors(recording(100)))
    np.testing.assert_allclose(*errors, atol=1e-3)
