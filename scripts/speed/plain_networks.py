"""Baseline implementations of the networks: torch's own layers, whole windows, a DataLoader, and no model batch."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from plain_recent_networks import FUNCTIONS, SUBSTITUTES, replace_modules
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm
from torch.utils.data import DataLoader

from benchmark.core.entity import TrainingData
from benchmark.models.dagmm import Dagmm
from benchmark.models.lstm_ae import EncoderDecoder
from benchmark.models.neural import NeuralModel
from benchmark.models.paano import PaAno
from benchmark.models.reverse_windowing import StepwiseNetwork
from benchmark.models.tcn_ae import DILATIONS, TAPS, TemporalAutoencoder
from benchmark.models.tcn_ae_thill import ChannelsLastSequential, DilatedStack
from benchmark.training import small_maps
from benchmark.training.dense import Perceptron
from benchmark.training.network import Network, get_trainable_parameters
from benchmark.training.noise import Noise
from benchmark.training.recurrent import BidirectionalLstm, Gru, Lstm


class TorchNoise(Noise):
    def __init__(self, network: nn.Module) -> None:
        self.network = network

    def draw_normal(self, like: Tensor) -> Tensor:
        return torch.randn_like(like)

    def apply_dropout(self, values: Tensor, rate: float) -> Tensor:
        return functional.dropout(values, rate, self.network.training)


class PlainPerceptron(nn.Sequential):
    def __init__(self, optimized: Perceptron) -> None:
        super().__init__()
        for weight, tanh in zip(list(optimized.parameters())[::2], optimized.tanh):
            self.extend([nn.Linear(*weight.shape), *[nn.Tanh()] * tanh])

    def forward(self, inputs: Tensor, last: int = 0, frozen: bool = False) -> Tensor:
        return super().forward(inputs)[..., -last:]


class PlainLstm(nn.LSTM):
    def __init__(self, optimized: Lstm) -> None:
        super().__init__(optimized.input_size, optimized.hidden_size)
        self.relu = optimized.relu

    def forward(self, inputs: Tensor, state: Any = None) -> Any:
        hidden, cell = state or inputs.new_zeros(2, inputs.shape[1], self.hidden_size)
        if not self.relu:
            outputs, (hidden, cell) = super().forward(inputs, (hidden[None], cell[None]))
            return outputs, (hidden[0], cell[0])
        for step in functional.linear(inputs, self.weight_ih_l0, self.bias_ih_l0):
            input_gate, forget, candidate, output = (step + hidden @ self.weight_hh_l0.T).chunk(4, 1)
            cell = forget.sigmoid() * cell + input_gate.sigmoid() * candidate.relu()
            hidden = output.sigmoid() * cell.relu()
        return None, (hidden, cell)


class PlainRecurrent(nn.Module):
    def __init__(self, optimized: Gru | BidirectionalLstm) -> None:
        super().__init__()
        kind = nn.GRU if isinstance(optimized, Gru) else nn.LSTM
        self.layer = kind(optimized.input_size, optimized.hidden_size, bidirectional=optimized.bidirectional)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layer(inputs)[0]


class PlainChain(nn.Sequential):
    def __init__(self, optimized: ChannelsLastSequential) -> None:
        super().__init__(*(replace_modules(layer, {ChannelsLastSequential: PlainChain}) for layer in optimized))

    def forward(self, values: Tensor) -> Tensor:
        """Inputs and outputs have height 1, as in the optimized module."""
        for layer in self:
            values = layer(values) if isinstance(layer, DilatedStack) else layer(values[:, :, 0])[:, :, None]
        return values


class PlainLstmAe(Network):
    def __init__(self, optimized: EncoderDecoder) -> None:
        super().__init__()
        size = len(optimized.components)
        self.register_buffer("components", optimized.components)
        self.encoder, self.decoder, self.head = nn.LSTM(size, size), nn.LSTM(size, size), nn.Linear(size, size)

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        steps = (windows @ self.components.T).transpose(0, 1)
        state, outputs = self.encoder(steps)[1], []
        for step in steps.flip(0):
            outputs.append(self.head(state[0]))
            state = self.decoder(step[None] if self.training else outputs[-1], state)[1]
        return (torch.cat(outputs[::-1]) - steps).square()

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return self(windows, noise)


class PlainTcn(Network):
    def __init__(self, optimized: TemporalAutoencoder) -> None:
        super().__init__()
        _, channels, width = optimized.get_parameter("encoder.0.first.direction").shape
        self.branches, self.skips = nn.ModuleList(), nn.ModuleList()
        for (inputs, outputs), step in zip(pairwise([channels, *[width] * 5, channels]), DILATIONS + DILATIONS[::-1]):
            layers = []
            for size in inputs, outputs:
                convolution = weight_norm(nn.Conv1d(size, outputs, TAPS, dilation=step))
                layers += [nn.ZeroPad1d(((TAPS - 1) * step, 0)), convolution, nn.ReLU(), nn.Dropout(0.42)]
            self.branches.append(nn.Sequential(*layers))
            self.skips.append(nn.Identity() if inputs == outputs else nn.Conv1d(inputs, outputs, 1))

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        values = windows.mT
        for branch, skip in zip(self.branches, self.skips):
            values = (branch(values) + skip(values)).relu()
        return (values[..., -1] - windows[:, -1]).abs()

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return self(windows, noise).square()


LAYERS = {Perceptron: PlainPerceptron, Lstm: PlainLstm, Gru: PlainRecurrent, BidirectionalLstm: PlainRecurrent}
NETWORKS = {ChannelsLastSequential: PlainChain, EncoderDecoder: PlainLstmAe, TemporalAutoencoder: PlainTcn}


class PlainTrainer:
    """Trains a model's first network with a conventional loop."""

    def __init__(self, model: NeuralModel) -> None:
        self.model = model
        for module, name, function in [*FUNCTIONS, (small_maps, "make_convolution", lambda layer, side: layer)]:
            setattr(module, name, function)  # never restored, since each timing has its own process

    def fit(self, data: TrainingData) -> None:
        model = self.model
        state = model.create_training_states(model.bind_data(data, 0))[0]
        network = self.network = replace_modules(state.network, LAYERS | NETWORKS | SUBSTITUTES).to(model.torch_device)
        self.width, noise = state.series.shape[1], TorchNoise(network)
        windows = torch.tensor(state.series, device=model.torch_device).unfold(0, model.span, 1).mT
        training = windows[state.training_starts[: model.get_epoch_size(len(state.training_starts))]]
        validation = windows[state.validation_starts]
        weight_groups = [list(get_trainable_parameters(part).values()) for part in network.get_optimized_modules()]
        optimizers = [
            type(network.create_optimizer(i, weights, model.lr))(weights, model.lr)
            for i, weights in enumerate(weight_groups)
        ]
        for epoch in range(model.max_epochs):
            network.start_epoch(epoch)
            network.train()
            for batch in DataLoader(training, model.batch_size, shuffle=True, drop_last=model.drops_last_batch):
                for weights, optimizer, loss in zip(weight_groups, optimizers, network.iterate_losses(batch, noise)):
                    optimizer.zero_grad()
                    loss.mean().backward(inputs=weights)
                    network.clip_gradients(weights)
                    optimizer.step()
            network.eval()
            with torch.no_grad():
                for batch in DataLoader(validation, model.batch_size):
                    network.compute_validation_loss(batch, noise).mean().item()
        next(network.parameters()).cpu()  # waits for a GPU
        if isinstance(model, Dagmm | PaAno):  # they fit a mixture or references last
            model.finalize_network([state])

    @torch.no_grad()
    def run_inference(self, values: np.ndarray) -> None:
        series = torch.tensor(self.model.transform_inputs(values)[:, : self.width], device=self.model.torch_device)
        windows = series.unfold(0, max(self.model.window, self.model.warmup + 1), 1).mT
        apply = self.network.outputs if isinstance(self.network, StepwiseNetwork) else self.network
        batches = DataLoader(windows, self.model.batch_size)
        for batch in batches:
            apply(batch, TorchNoise(self.network)).cpu()
