"""CUDA graphs. A small network's step is hundreds of short kernels, which a graph submits in one launch."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from benchmark.training.noise import StreamNoise

EAGER_STEPS = 3  # before a capture: they create the optimizer's state, and a rare batch shape is not worth capturing

type Step = Callable[[Tensor, Tensor, StreamNoise], Tensor]  # (window indices, sample weights, noise) to losses


class _CapturedStep(NamedTuple):
    graph: torch.cuda.CUDAGraph
    indices: Tensor
    sample_weights: Tensor
    losses: Tensor


def is_enabled(device: torch.device) -> bool:
    """Return whether steps on `device` are replayed. The environment variable BENCHMARK_CUDA_GRAPHS=0 disables that."""
    return device.type == "cuda" and os.environ.get("BENCHMARK_CUDA_GRAPHS") != "0"


@contextmanager
def use_capture_stream(device: torch.device) -> Iterator[None]:
    """Switch to a side stream, since the default CUDA stream cannot be captured."""
    torch.cuda.synchronize(device)
    try:
        with torch.cuda.stream(_get_stream(device)):
            yield
    finally:
        torch.cuda.synchronize(device)


@cache
def _get_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def _create_graph(generators: Sequence[torch.Generator]) -> torch.cuda.CUDAGraph:
    """Return a graph whose capture can draw from `generators` and from the device's default generator."""
    if "num_rng_states" in inspect.signature(torch.cuda.CUDAGraph.__new__).parameters:
        return torch.cuda.CUDAGraph(num_rng_states=len(generators) + 1)
    graph = torch.cuda.CUDAGraph()  # the torch that GPU images preinstall needs each generator registered
    for generator in generators:
        graph.register_generator_state(generator)
    return graph


class GraphReplayer:
    """Wraps a step function, and replays it as a CUDA graph for each combination of batch sizes that recurs.

    A graph fixes memory addresses, so a new replayer is needed when the weights move.
    """

    def __init__(self, step: Step, optimizers: Sequence[torch.optim.Optimizer]) -> None:
        self.step, self.groups = step, [group for optimizer in optimizers for group in optimizer.param_groups]
        self.eager_counts: Counter[Hashable] = Counter()
        self.stochastic_keys: set[Hashable] = set()
        self.captured_steps: dict[Hashable, _CapturedStep] = {}
        self.memory_pool: Any = None  # shared by all graphs

    def __call__(self, indices: Tensor, sample_weights: Tensor, noise: StreamNoise) -> Tensor:
        """Run one step and return its losses, in a buffer that the next step may overwrite."""
        key = noise.training, noise.batch_sizes.tobytes()
        if self.eager_counts[key] < EAGER_STEPS:
            self.eager_counts[key] += 1
            losses = self.step(indices, sample_weights, noise)
            if noise.has_drawn:
                self.stochastic_keys.add(key)
            return losses
        if key not in self.captured_steps:
            is_stochastic = key in self.stochastic_keys
            self.captured_steps[key] = self._capture_step(indices.clone(), sample_weights.clone(), noise, is_stochastic)
        captured = self.captured_steps[key]
        captured.indices.copy_(indices)
        captured.sample_weights.copy_(sample_weights)
        captured.graph.replay()
        return captured.losses

    def _capture_step(
        self, indices: Tensor, sample_weights: Tensor, noise: StreamNoise, is_stochastic: bool
    ) -> _CapturedStep:
        if not self.captured_steps:  # the memory of discarded graphs cannot be reclaimed during a capture
            torch.cuda.empty_cache()
        graph = _create_graph(noise.generators if is_stochastic else ())
        for group in self.groups:  # torch requires this flag during a capture, and warns about it otherwise
            group["capturable"] = True
        graph.capture_begin(self.memory_pool)
        try:
            losses = self.step(indices, sample_weights, noise)
        finally:
            graph.capture_end()
            for group in self.groups:
                group["capturable"] = False
        self.memory_pool = graph.pool()
        return _CapturedStep(graph, indices, sample_weights, losses)
