"""Resolution of the `device` setting to a torch device."""

import logging
from functools import cache

import torch

log = logging.getLogger(__name__)


def count_gpus() -> int:
    """Return the number of usable GPUs. `device_count` alone can be positive if the driver fails to initialize."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@cache
def select_device(setting: str, gpu_index: int | None = None) -> str:
    """Resolve `auto` and `cuda` to GPU `gpu_index`. `auto` is the CPU unless that GPU can run a kernel."""
    gpu = "cuda" if gpu_index is None else f"cuda:{gpu_index}"
    if setting != "auto":
        return gpu if setting == "cuda" else setting
    if not count_gpus():
        return "cpu"
    try:
        torch.ones(1, device=gpu).add_(1).item()
    except (RuntimeError, AssertionError) as error:  # a torch build without CUDA raises the latter
        log.warning("device=auto uses the CPU, since %s is unusable: %s", gpu, str(error).partition("\n")[0])
        return "cpu"
    return gpu
