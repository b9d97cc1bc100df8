"""Baseline implementations of the networks published since 2020, from torch's own layers and the papers' formulas.

Each copies the weights of the optimized module that it replaces, so the tests also use them as references.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.models import anomaly_transformer, cnn, gdn, paano, stream_vae, timesnet, tranad
from benchmark.models.forecasting import OneStepForecaster
from benchmark.training.layers import WindowEmbedding
from benchmark.training.noise import Noise


def _convert_to_conv1d(layer: nn.Linear, **options: Any) -> nn.Conv1d:
    convolution = nn.Conv1d(layer.in_features // 3, layer.out_features, 3, bias=False, **options)
    convolution.weight.data, convolution.bias = layer.weight.data.unflatten(1, (3, -1)).mT.contiguous(), layer.bias
    return convolution


class PlainEmbedding(nn.Module):
    def __init__(self, optimized: WindowEmbedding) -> None:
        super().__init__()
        self.convolution = _convert_to_conv1d(optimized.convolution, padding=1, padding_mode="circular")
        self.register_buffer("positions", optimized.positions)

    def forward(self, windows: Tensor) -> Tensor:
        return self.convolution(windows.mT).mT + self.positions


class PlainCnn(OneStepForecaster):
    def __init__(self, optimized: cnn.ConvolutionalForecaster) -> None:
        super().__init__()
        first, second = map(_convert_to_conv1d, (optimized.first, optimized.second))
        self.convolutions = nn.Sequential(first, nn.ReLU(), nn.MaxPool1d(2), second, nn.ReLU(), nn.MaxPool1d(2))
        self.head = nn.Sequential(optimized.hidden, nn.ReLU(), nn.Dropout(optimized.dropout), optimized.head)

    def predict_row(self, past: Tensor, noise: Noise) -> Tensor:
        features = self.convolutions(past.mT)
        return self.head(torch.cat([features.mean(-1), features.amax(-1)], -1))


class PlainTranAdAttention(nn.MultiheadAttention):
    def __init__(self, optimized: tranad.Attention) -> None:
        width = optimized.out.in_features
        super().__init__(width, width // 2, optimized.dropout, batch_first=True)
        order = torch.arange(width).view(2, -1).T.flatten()  # torch keeps each head's two features adjacent
        layers = [getattr(optimized, name, optimized.value) for name in ("query", "key", "value")]
        self.in_proj_weight.data = torch.cat([layer.weight.data[order] for layer in layers])
        self.in_proj_bias.data = torch.cat([layer.bias.data[order] for layer in layers])
        self.out_proj.weight.data, self.out_proj.bias = optimized.out.weight.data[:, order], optimized.out.bias

    def forward(self, tokens: Tensor, memory: Tensor, noise: Noise) -> Tensor:
        return super().forward(tokens, memory, memory, need_weights=False)[0]


class PlainGdn(OneStepForecaster):
    def __init__(self, optimized: gdn.GraphForecaster) -> None:
        super().__init__()
        self.weights = nn.ParameterDict(dict(optimized.named_parameters(recurse=False)))
        self.neighbour_count, self.dropout = optimized.neighbour_count, nn.Dropout(optimized.dropout)
        self.first_norm, self.second_norm = (nn.BatchNorm1d(optimized.embeddings.shape[1]) for _ in range(2))
        for name in "first_norm", "second_norm":
            self.get_submodule(name).load_state_dict(optimized.get_submodule(name).state_dict(), strict=False)

    def predict_row(self, past: Tensor, noise: Noise) -> Tensor:
        weights, embeddings = self.weights, self.weights["embeddings"]
        cosines = functional.cosine_similarity(embeddings[:, None], embeddings, -1).detach()
        mask = torch.full_like(cosines, -math.inf).scatter_(1, cosines.topk(self.neighbour_count).indices, 0)
        features = past.mT @ weights["projection"].T
        terms = features @ weights["feature_attention"].T + embeddings @ weights["embedding_attention"].T
        attention = (functional.leaky_relu(terms[..., :1] + terms[:, None, :, 1], 0.2) + mask).softmax(-1)
        hidden = self.first_norm((attention @ features).mT).relu()
        hidden = self.second_norm(hidden * embeddings.T).relu().mT
        return functional.linear(self.dropout(hidden), weights["head_weight"], weights["head_bias"])[..., 0]


class PlainAnomalyAttention(nn.Module):
    def __init__(self, optimized: anomaly_transformer.AnomalyAttentionLayer) -> None:
        super().__init__()
        self.layer = optimized

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        def compute_discrepancy(p: Tensor, q: Tensor) -> Tensor:
            terms = (a * ((a + 1e-4).log() - (b + 1e-4).log()) for a, b in [(p, q), (q, p)])
            return sum(term.sum(-1).mean(1) for term in terms)

        layer, steps = self.layer, torch.arange(states.shape[1], device=states.device)
        query, key, value = (
            linear(states).unflatten(-1, (layer.heads, -1)).transpose(1, 2)
            for linear in (layer.query, layer.key, layer.value)
        )
        attention = (query @ key.mT / math.sqrt(query.shape[-1])).softmax(-1)
        sigma = (3 ** ((5 * layer.prior_scale(states)).sigmoid() + 1e-5) - 1).mT[..., None]
        prior = torch.exp(-((steps[:, None] - steps) ** 2) / (2 * sigma**2)) / (math.sqrt(2 * math.pi) * sigma)
        prior = prior / prior.sum(-1, keepdim=True)
        discrepancy = compute_discrepancy(attention.detach(), prior)
        if self.training:
            discrepancy = discrepancy - compute_discrepancy(attention, prior.detach())
        states = layer.first_norm(states + layer.out((attention @ value).transpose(1, 2).flatten(2)))
        return layer.second_norm(states + layer.feedforward(states)), discrepancy


class PlainInception(nn.Module):
    def __init__(self, optimized: timesnet.Inception) -> None:
        super().__init__()
        self.kernels, self.biases = optimized.kernels, optimized.biases

    def forward(self, maps: Tensor) -> Tensor:
        outputs = [functional.conv2d(maps, *weights, padding="same") for weights in zip(self.kernels, self.biases)]
        return torch.stack(outputs).mean(0)


def use_plain_patch_layout(network: paano.PatchEncoder) -> paano.PatchEncoder:
    """Make `network` convolve in torch's default memory format."""
    network.encoder.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    return network


def compute_moving_average(values: Tensor, decay_logits: Tensor) -> Tensor:
    averages, decay = [values[0]], decay_logits.sigmoid()
    for step in values[1:]:
        averages.append(decay * averages[-1] + (1 - decay) * step)
    return torch.stack(averages)


SUBSTITUTES = {
    WindowEmbedding: PlainEmbedding,
    cnn.ConvolutionalForecaster: PlainCnn,
    tranad.Attention: PlainTranAdAttention,
    gdn.GraphForecaster: PlainGdn,
    anomaly_transformer.AnomalyAttentionLayer: PlainAnomalyAttention,
    timesnet.Inception: PlainInception,
    paano.PatchEncoder: use_plain_patch_layout,
}
FUNCTIONS = [(stream_vae, "compute_moving_average", compute_moving_average)]


def replace_modules(module: Any, substitutes: dict[type, Any]) -> Any:
    """Return `module` with each submodule whose type is a key of `substitutes` replaced, in place."""
    if type(module) in substitutes:
        return substitutes[type(module)](module)
    for name, child in module.named_children():
        setattr(module, name, replace_modules(child, substitutes))
    return module
