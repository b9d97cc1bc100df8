"""Partition networks into model batches, and train those in sequence or on parallel threads."""

import ctypes
import platform
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch

from benchmark.training.checkpoints import Checkpoint
from benchmark.training.loop import TrainingLoop
from benchmark.training.network import Network
from benchmark.training.state import TrainingConfig, TrainingState

MAX_CPU_FLOATS = 2**24  # a larger model batch exceeds the processor's cache, and is no faster
MAX_THREADS = 4  # more threads contend for the global interpreter lock


def get_max_model_count(network: Network, batch_value_count: int, device: torch.device) -> int:
    """Return the size limit of a model batch of networks like `network`.

    Args:
        network: One of the networks.
        batch_value_count: The input values in one network's mini-batch: batch size × rows × channels.
        device: The device to train on. On a GPU the limit follows the free memory.
    """
    if not network.stackable:
        return 1
    float_count = 5 * sum(weight.numel() for weight in network.parameters()) + 12 * batch_value_count
    max_floats = torch.cuda.mem_get_info(device)[0] // 16 if device.type == "cuda" else MAX_CPU_FLOATS
    return max(1, max_floats // float_count)


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each step's buffers to the system. Their page faults take a third of a step's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**29)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


def train_networks(
    states: Sequence[TrainingState],
    span: int,
    config: TrainingConfig,
    device: torch.device,
    checkpoints: Mapping[TrainingState, Checkpoint] | None = None,
) -> None:
    """Train each state's network in place. Up to rounding, the result is that of training it alone.

    Args:
        states: The networks with their data.
        span: The rows in a training window.
        config: The hyperparameters, which all networks share.
        device: The device to train on.
        checkpoints: Each state's checkpoint, to resume from and to save to.
    """

    def create_loop(model_batch: list[TrainingState]) -> TrainingLoop:
        return TrainingLoop(model_batch, span, config, device, checkpoints or {})

    keep_freed_memory()
    for state, checkpoint in (checkpoints or {}).items():
        checkpoint.restore_state(state)
    states_by_shape: dict[tuple, list[TrainingState]] = defaultdict(list)
    for state in sorted(states, key=lambda state: -len(state.training_starts)):
        if state.finished:
            state.network.to(device)
            continue
        # Batch statistics would include the padding of a model that has fewer than `batch_size` windows.
        batch_size = min(len(state.training_starts), config.batch_size) if config.drops_last_batch else 0
        shapes = (weight.shape for weight in state.network.parameters())
        states_by_shape[state.series.shape[1], batch_size, len(state.losses), *shapes].append(state)
    for (channel_count, *_), group in states_by_shape.items():
        network, thread_count = group[0].network, torch.get_num_threads()
        batch_count = -(-len(group) // get_max_model_count(network, config.batch_size * span * channel_count, device))
        if device.type == "cpu" and network.stackable and 1 < thread_count <= min(len(group) // 2, MAX_THREADS):
            batch_count = min(-(-batch_count // thread_count) * thread_count, len(group))
            _run_in_threads([create_loop(group[index::batch_count]) for index in range(batch_count)])
            continue
        for indices in np.array_split(np.arange(len(group)), batch_count):
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                torch.manual_seed(group[indices[0]].seed)  # for modules such as nn.Dropout, which are never stacked
                create_loop([group[index] for index in indices]).run()


def _run_in_threads(loops: list[TrainingLoop]) -> None:
    """Run each loop on one core. Small operations gain little from intra-op threads, and lose cache locality."""
    thread_count = torch.get_num_threads()
    with ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        try:
            list(pool.map(TrainingLoop.run, loops))
        finally:
            for loop in loops:  # after an exception or Ctrl-C, the other loops stop at the end of their epoch
                loop.cancelled = True
            torch.set_num_threads(thread_count)
