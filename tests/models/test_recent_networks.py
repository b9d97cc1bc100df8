"""The networks published since 2020 against their parameter counts, their formulas and baseline implementations."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy.stats import iqr
from torch.nn import functional

from benchmark.core.exceptions import InputError
from benchmark.models import paano
from benchmark.models.anomaly_transformer import AnomalyTransformer
from benchmark.models.cnn import Cnn
from benchmark.models.contract import check_model, make_training_data, recording
from benchmark.models.gdn import Gdn
from benchmark.models.stream_vae import StreamVae
from benchmark.models.timesnet import TimesNet
from benchmark.models.tranad import TranAd
from benchmark.models.usad import Usad
from benchmark.pipeline.components import build_component
from benchmark.training.noise import StreamNoise
from scripts.speed.plain_recent_networks import FUNCTIONS, SUBSTITUTES, replace_modules
from tests.helpers import load_settings

DATA = make_training_data(recording(240, 5))
TEST_VALUES = recording(70, 5, seed=1)


def build_network(model):
    (state,) = model.create_training_states(model.bind_data(DATA, 0))
    return state.network


def make_noise(batch_size):
    return StreamNoise([torch.Generator().manual_seed(0)], np.array([batch_size]), stacked=False, training=True)


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "overrides", "expected"),
    [
        ("usad", {}, 803_418),
        ("usad", {"window": 5, "latent": 38}, 73_747),
        ("tranad", {}, 127_538 - 4 * (76 * 76 + 76)),  # the decoders' single token needs no queries or keys
        ("gdn", {}, 3393 - 64),  # batch normalization cancels the bias before it
        ("anomaly_transformer", {}, 4_828_222 - 3072),  # the authors' code never uses three layer norms
        ("timesnet", {}, 74_630),
        ("timesnet", {"window": 100, "hidden": 64, "feedforward": 64, "blocks": 2}, 4_697_254),
        ("cnn", {}, 12_358),
        ("paano", {}, 404_481),
        ("stream_vae", {}, 2_727_593),
    ],
)
def test_parameter_count_on_38_channels(name, overrides, expected):
    model = build_component(load_settings("model", name) | overrides)
    model.constants = {}
    assert sum(weight.numel() for weight in model.build(38).parameters()) == expected


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        Cnn(window=23, dropout=0),
        TranAd(dropout=0, negative_slope=0.3),
        Gdn(neighbours=3, dropout=0),
        AnomalyTransformer(window=12, hidden=8, heads=2, temperature=1),
        TimesNet(window=26, blocks=2, frequencies=13, hidden=2, feedforward=3),
        paano.PaAno(window=8, latent=4),
        StreamVae(window=9, hidden=3, latent=8),
    ],
    ids=lambda model: type(model).__name__,
)
def test_loss_and_gradients_equal_the_baseline_implementation(model, training, monkeypatch):
    network = build_network(model)
    for weight in network.parameters():  # some start at 0
        weight.data += 0.1 * torch.randn_like(weight)
    baseline = replace_modules(deepcopy(network), SUBSTITUTES)
    windows = torch.rand(6, model.span, 5, dtype=torch.float64)

    def compute_results(module):
        loss = module.double().train(training).loss(windows, make_noise(6))
        # Gradient norms do not depend on a weight's layout. A single token's query and key get no gradient.
        gradients = torch.autograd.grad(loss.sum(), list(module.parameters()))
        return [loss, torch.nn.utils.get_total_norm(gradients)] if training else [loss]

    actual = compute_results(network)
    for module, name, function in FUNCTIONS:
        monkeypatch.setattr(module, name, function)
    torch.testing.assert_close(actual, compute_results(baseline))


def test_anomaly_transformer_gradients_and_scores_follow_the_two_divergences():
    network = build_network(AnomalyTransformer(window=12, hidden=8, heads=2, temperature=1, output="score")).double()
    baseline, windows = replace_modules(deepcopy(network), SUBSTITUTES), torch.rand(6, 12, 5, dtype=torch.float64)
    actual, expected = (
        torch.autograd.grad(module.loss(windows, None).sum(), list(module.layers.parameters()))
        for module in (network, baseline)
    )
    torch.testing.assert_close(actual, expected)
    errors, discrepancies = baseline.eval().compute_terms(windows)
    torch.testing.assert_close(network.outputs(windows, None), (-discrepancies.sum(2)).softmax(1)[..., None] * errors)


def test_anomaly_transformer_scores_do_not_underflow():
    (model := AnomalyTransformer(**AnomalyTransformer.tiny, temperature=5000, output="score")).fit(DATA, 0)
    scores = model.errors(TEST_VALUES)[model.warmup :].sum(1)
    assert len(set(scores)) == len(scores)


def test_anomaly_transformer_errors_for_scoring_functions_are_not_weighted():
    network, windows = build_network(AnomalyTransformer(**AnomalyTransformer.tiny)), torch.rand(6, 16, 5)
    torch.testing.assert_close(2 * network.outputs(windows, None).mean((1, 2)), network.loss(windows, None))


def test_usad_equals_two_optimizers_with_cleared_gradients():
    settings = {"window": 4, "latent": 6, "max_epochs": 3, "batch_size": 64, "patience": None, "shuffle": False}
    models = [Usad(**settings) for _ in range(2)]
    Usad.fit_together([(model, DATA, 0) for model in models])
    (state,) = models[0].create_training_states(DATA)
    encoder, first, second = state.network.encoder, state.network.first, state.network.second
    optimizers = [torch.optim.Adam([*encoder.parameters(), *decoder.parameters()]) for decoder in (first, second)]
    windows = torch.tensor(state.series).unfold(0, 4, 1).mT.flatten(1)[state.training_starts]
    for epoch in 1, 2, 3:
        for batch in windows.split(64):
            for optimizer, decoder, sign in zip(optimizers, (first, second), (1, -1)):
                state.network.zero_grad()
                adversarial = functional.mse_loss(second(encoder(first(encoder(batch)))), batch)
                reconstruction = functional.mse_loss(decoder(encoder(batch)), batch)
                (reconstruction / epoch + sign * (1 - 1 / epoch) * adversarial).backward()
                optimizer.step()
    torch.testing.assert_close(models[1].network.state_dict(), state.network.state_dict(), atol=1e-4, rtol=0)


def test_gdn_published_score_is_the_maximum_smoothed_deviation():
    models = [Gdn(**Gdn.tiny | {"stride": 1, "patience": None, "output": output}) for output in ("errors", "score")]
    for model in models:
        model.fit(DATA, 0)
    training_errors = np.concatenate([models[0].errors(sequence)[5:] for sequence in DATA.series])
    deviations = (models[0].errors(TEST_VALUES) - np.median(training_errors, 0)) / (iqr(training_errors, 0) + 0.01)
    expected = [deviations[row - 3 : row + 1].mean(0).max() for row in range(8, len(TEST_VALUES))]
    np.testing.assert_allclose(models[1].errors(TEST_VALUES)[8:].sum(1), expected, atol=1e-4)


def test_paano_triplet_loss_uses_the_farthest_other_positive(monkeypatch):
    network, windows = build_network(paano.PaAno(window=8, latent=4)).eval(), torch.rand(4, 18, 5)
    network.start_epoch(paano.PAIR_STEPS - 1)
    monkeypatch.setattr(paano, "_draw_integers", lambda noise, like, stop: torch.arange(stop))
    positives = torch.stack([window[start : start + 8] for window, start in zip(windows, (6, 7, 9, 10))])
    anchors, positives = (network.projection(network.embed_patches(group)) for group in (windows[:, 8:16], positives))
    distances = 1 - functional.cosine_similarity(anchors[:, None], positives, -1)
    expected = [row[index] - row[torch.arange(4) != index].max() + 0.5 for index, row in enumerate(distances)]
    torch.testing.assert_close(network.loss(windows, None), torch.stack(expected).relu())


def test_paano_scores_are_cosine_distances_to_references_without_validation_rows():
    (model := paano.PaAno(**paano.PaAno.tiny | {"stride": 1})).fit(DATA, 0)
    patches = torch.tensor(DATA.series.values).unfold(0, 16, 1).mT
    embeddings = functional.normalize(model.network.embed_patches(patches))
    nearest = (model.network.references @ embeddings.T).argmax(1)
    assert nearest.max() + 16 <= DATA.validation_start
    distances = 1 - (embeddings @ model.network.references.T).topk(3).values.mean(1)
    np.testing.assert_allclose(model.errors(DATA.series.values)[15:, 0], distances.detach(), atol=1e-6)


@pytest.mark.parametrize(("target_kl", "rises"), [(1e-3, True), (1e6, False)])
def test_stream_vae_beta_follows_the_target_divergence(target_kl, rises):
    (model := StreamVae(**StreamVae.tiny, target_kl=target_kl)).fit(DATA, 0)
    assert (model.network.beta > 1e-4) == rises and 1e-6 <= model.network.beta <= 10


@pytest.mark.parametrize("scoring_stride", [1, 2])
def test_center_alignment_shifts_the_causal_scores(scoring_stride):
    (model := Usad(**Usad.tiny)).fit(DATA, 0)
    causal = model.errors(TEST_VALUES)
    model.reverse, model.scoring_stride = "center", scoring_stride
    assert (model.warmup, model.lookahead) == (4, 3)
    expected = causal[7:-1:scoring_stride].repeat(scoring_stride, 0)
    np.testing.assert_allclose(model.errors(TEST_VALUES)[4:], [*expected, *[causal[-1]] * 4], atol=1e-6)


@pytest.mark.parametrize("name", ["usad", "gdn", "paano"])
def test_published_scoring_keeps_the_contract(name):
    settings = load_settings("model", name, protocol="tsb_ad")
    assert build_component(settings).output == "score"
    check_model(lambda: build_component(settings | build_component(settings).tiny))


@pytest.mark.parametrize("model_class", [Cnn, Usad])
def test_input_scaling_makes_errors_independent_of_units(model_class):
    errors = []
    for scale in 1, 64:
        (model := model_class(**model_class.tiny)).fit(make_training_data(scale * DATA.series.values), 0)
        errors.append(model.errors(scale * TEST_VALUES))
    np.testing.assert_array_equal(*errors)


@pytest.mark.parametrize(
    ("model_class", "settings", "message"),
    [
        (Cnn, {"window": 9}, "window=9"),
        (AnomalyTransformer, {"hidden": 10}, "multiple of heads=8"),
        (paano.PaAno, {"patience": 3}, "patience=3"),
        (Usad, {"scoring_stride": 2}, "needs reverse=mean or center"),
    ],
)
def test_invalid_settings_are_named(model_class, settings, message):
    with pytest.raises(InputError, match=message):
        model_class(**settings)
