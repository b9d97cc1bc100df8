"""Each optimized network against a reference implementation."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.svm import OneClassSVM
from torch.distributions import Categorical, MixtureSameFamily, MultivariateNormal
from torch.nn import functional

from benchmark.models import dagmm, lstm_ae, mscred, ocan, tcn_ae, tcn_ae_thill
from benchmark.models.contract import make_training_data, recording
from benchmark.models.lw_vae import LwVae
from benchmark.models.ocsvm import OneClassSvm
from benchmark.models.tsadis import Tsadis
from benchmark.models.uae import Uae
from benchmark.pipeline.components import build_component
from benchmark.training import small_maps
from benchmark.training.network import get_trainable_parameters
from benchmark.training.noise import RowNoise
from tests.helpers import REFERENCE_DIRECTORY, load_settings

NO_NOISE = RowNoise(0, range(0))


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        *[("uae", 18_409), ("fc_ae", 1_171_540), ("lstm_ae", 17 * 8 * 9), ("tcn_ae", 515), ("lstm_vae", 3444)],
        *[("beatgan", 485_610 + 242_113), ("mscred", 419_043 + 6_268_800), ("nasa_lstm", 1808)],
        *[("dagmm", 1_171_607), ("ocan", 2 * 6052 + 5908)],
    ],
)
def test_parameter_counts_on_eight_channels(name, count):
    model = build_component(load_settings("model", name))
    model.scored, model.constants = tuple(range(8)), {"mean": np.zeros(8), "scale": np.ones(8), "components": np.eye(8)}
    assert sum(weight.numel() for weight in get_trainable_parameters(model.build(8)).values()) == count


def run_reference_tcn(network, windows):
    def apply_convolution(layer, x):
        weight = layer.direction * layer.gain / layer._compute_norm()
        if layer.transposed:
            extended, kernel = torch.cat([x, x[..., -layer.padding :]], -1), weight.flip(0).permute(1, 2, 0)
            return functional.conv_transpose1d(
                extended, kernel, layer.bias, padding=layer.padding, dilation=layer.dilation
            )
        return functional.conv1d(
            functional.pad(x, (layer.padding, 0)), weight.permute(2, 1, 0), layer.bias, dilation=layer.dilation
        )

    x = windows.mT
    for block in network.encoder:
        x = (
            apply_convolution(block.second, apply_convolution(block.first, x).relu()).relu() + block.skip(x.mT).mT
        ).relu()
    for block in network.decoder:
        x = (
            apply_convolution(block.second, apply_convolution(block.first, x.relu()).relu()) + block.skip(x.mT).mT
        ).relu()
    return x[..., -1]


@pytest.mark.parametrize("window", [30, 72, 100])
def test_the_cropped_tcn_equals_full_convolutions(window):
    network, series = tcn_ae.TemporalAutoencoder(25, 0.42).double(), torch.rand(window + 9, 25).double()
    windows = series.unfold(0, window, 1).mT
    plain = run_reference_tcn(network, windows) - windows[:, -1]
    torch.testing.assert_close(network.compute_series_errors(series, window, NO_NOISE), plain.abs())
    losses = network.loss(windows, NO_NOISE).mean(), plain.square().mean()
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(network.parameters())) for loss in losses))


@pytest.mark.parametrize("teacher", [True, False])
def test_lstm_ae_equals_a_decoder_run_step_by_step(teacher):
    network = lstm_ae.EncoderDecoder({"mean": np.zeros(3), "scale": np.ones(3), "components": np.eye(3)}).train(teacher)
    steps = torch.rand(12, 5, 3)
    state, outputs = network.encoder(steps)[1], []
    for step in steps.flip(0):
        outputs.insert(0, network.head(state[0]))
        state = network.decoder((step if teacher else outputs[0])[None], state)[1]
    expected = (torch.stack(outputs) - steps).square().mean((0, 2))
    torch.testing.assert_close(network.loss(steps.transpose(0, 1), NO_NOISE), expected)


@pytest.mark.parametrize("window", [5, 32, 100, 256])
def test_the_trimmed_convolutions_equal_ordinary_ones(window):
    values = torch.rand(3, 4, window).double()
    for transposed in False, True:
        for block in tcn_ae_thill.DilatedStack(
            16, 5, [item for item in (1, 4, 16, 64) if item < window], transposed
        ).double():
            inputs = values.repeat(1, 4, 1)
            torch.testing.assert_close(block(inputs[:, :, None])[:, :, 0], torch.nn.Sequential(*block)(inputs))


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("side", [1, 2, 3, 4, 5])
def test_convolutions_of_small_maps(side, bias):
    layer, maps = torch.nn.Conv2d(16, 64, 3, padding=1, bias=bias), torch.randn(7, 16, side, side, requires_grad=True)
    actual, expected = small_maps.make_convolution(layer, side)(maps), layer(maps)
    output_gradient, leaves = torch.randn_like(expected), [maps, *layer.parameters()]
    for actual_tensor, plain in zip(
        *([item, *torch.autograd.grad(item, leaves, output_gradient)] for item in (actual, expected))
    ):
        assert (actual_tensor - plain).abs().max() < 1e-5 * plain.abs().max()


def test_ocans_losses_follow_their_definitions():
    network, real, noise = ocan.ComplementaryGan(4), torch.rand(30, 4), RowNoise(0, range(30))
    actual = list(network.iterate_losses(real[:, None], replace(noise)))
    first, second = network.generate_rows(real, noise).detach(), network.generate_rows(real, noise)
    on_real, on_fake = (network.discriminator(rows).log_softmax(1) for rows in (real, first))
    cosines = functional.cosine_similarity(*(network.density[:-1](second).unsqueeze(axis) for axis in (0, 1)), dim=2)
    q = network.density(second).softmax(1)[:, 1]
    expected = [
        -on_real[:, 0] - on_fake[:, 1] - 1.85 * (on_real.exp() * on_real).sum(1),
        cosines[~torch.eye(30, dtype=bool)].square().mean()
        + q.log() * (q > (q.min() + q.max()) / 2)
        + (network.discriminator(second) - network.discriminator(real)).norm(dim=1),
    ]
    torch.testing.assert_close(actual, expected)
    for part, *losses in zip(network.get_optimized_modules(), actual, expected):
        torch.testing.assert_close(*(torch.autograd.grad(loss.mean(), list(part.parameters())) for loss in losses))


def test_ocan_scores_of_outliers_do_not_tie():
    (model := ocan.Ocan(max_epochs=1)).fit(make_training_data(recording(200, 3)), 0)
    assert len(set(model.errors(np.random.default_rng(0).normal(0, 100, (50, 3))))) == 50


def test_signature_matrices():
    windows = torch.rand(2, 100, 3)
    actual = mscred.compute_signatures(windows)
    for scale, length in enumerate([6, 13, 20]):
        segment = windows[1, 100 - 2 * length : 100 - length]
        torch.testing.assert_close(actual[3, 1, scale], segment.T @ segment / length)


def test_dagmm_energy_is_the_mixtures_negative_log_density():
    points = torch.randn(50, 4, dtype=torch.float64)
    weights, means, covariances = dagmm.fit_mixture(points, torch.randn(50, 3, dtype=torch.float64).softmax(1))
    expected = -MixtureSameFamily(Categorical(weights), MultivariateNormal(means, covariances)).log_prob(points)
    torch.testing.assert_close(
        dagmm.compute_energy(points, weights, means, torch.linalg.cholesky(covariances)), expected
    )


def test_ocsvm_decides_as_scikit_learn_does():
    model, train, test = OneClassSvm(window=5), recording(200), recording(150, seed=1)
    data = make_training_data(train)
    model.fit(type(data)(data.series.join_all(), data.scored), 0)
    plain = (
        OneClassSVM(gamma="auto", nu=model.nu)
        .fit(model._project_windows(train)[:147])
        .decision_function(model._project_windows(test))
    )
    clear = np.abs(plain) > 0.01
    np.testing.assert_array_equal(model.errors(test)[4:][clear], plain[clear] < 0)


@pytest.mark.parametrize(("reverse", "stride"), [("first", 1), ("last", 1), ("mean", 1), ("mean", 3)])
def test_reverse_windowing_merges_outputs_before_scoring(reverse, stride):
    model, test = LwVae(window=8, hidden=4, max_epochs=1, reverse=reverse, scoring_stride=stride), recording(30)
    model.fit(make_training_data(recording(100)), 0)
    outputs = [[] for _ in test]
    for start in sorted({*range(0, 23, stride), 22}):
        window = model.network.outputs(
            torch.tensor(test[None, start : start + 8]), RowNoise(0, range(start + 7, start + 8))
        )
        for offset, row in enumerate(window[0].detach().numpy()):
            outputs[start + offset].append(row)
    merged = [{"first": rows[-1], "last": rows[0], "mean": np.mean(rows, 0)}[reverse] for rows in outputs]
    np.testing.assert_allclose(
        model.errors(test)[model.warmup :], ((test - merged) ** 2 / 12)[model.warmup :], atol=1e-6
    )


def test_tsadis_equals_brute_force():
    model, test = Tsadis(window=8), recording(40, 2)
    model.fit(make_training_data(test), 0)
    windows = np.lib.stride_tricks.sliding_window_view(test.T.astype(float), 8, 1)
    unit = (windows - windows.mean(2, keepdims=True)) / windows.std(2, keepdims=True)
    distances = np.linalg.norm(unit[:, :, None] - unit[:, None], axis=3)
    distances[:, np.abs(np.subtract.outer(range(33), range(33))) <= 2] = np.inf
    np.testing.assert_allclose(model.errors(test).sum(1)[:33], np.sort(distances.min(2).T) @ [1, 2], rtol=1e-4)


def test_constant_telemetry_gives_exactly_constant_errors():
    model, test = Uae(window=20, max_epochs=1), recording(1237, 3)
    model.fit(make_training_data(recording(200, 3)), 0)
    test[100:, 1] = 0.3
    assert len(set(model.errors(test)[119:, 1])) == 1


def test_a_copy_of_lw_vae_from_version_0_2_0_equals_the_shipped_model():
    """The docs of that version advised users to start their own network from this file."""
    namespace = runpy.run_path(str(REFERENCE_DIRECTORY / "lw_vae_0.2.0.txt"))
    models = [model_class(**LwVae.tiny) for model_class in (namespace["LwVae"], LwVae)]
    for model in models:
        model.fit(make_training_data(recording(100, 3)), 0)
    np.testing.assert_array_equal(*(model.errors(recording(40, 3)) for model in models))
