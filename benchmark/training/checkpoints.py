"""One network's state between two epochs, so that an interrupted fit resumes with the same result.

Each network has its own checkpoint, because the composition of model batches depends on free memory and on the thread
count, and can differ after a restart.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from benchmark.storage.arrays import add_prefix, select_prefix
from benchmark.storage.cache import Cache
from benchmark.training.state import TrainingState

INTERVAL_S = 60
ATTRIBUTES_BY_KEY = {
    "losses": "losses",
    "reference": "reference_loss",
    "least": "best_loss",
    "stale_epochs": "stale_epochs",
    "finished": "finished",
}


@dataclass(frozen=True)
class Checkpoint:
    """The cache entry that holds one network's training state."""

    cache: Cache
    key: str

    def save(self, state: TrainingState, weights: dict[str, Tensor], training_tensors: dict[str, Tensor]) -> None:
        """Store `state` with the current `weights`, and the optimizers' and generators' `training_tensors`."""
        tensors = add_prefix("weights", weights) | add_prefix("best", state.best_snapshot())
        tensors |= add_prefix("training", training_tensors)
        progress = {key: getattr(state, attribute) for key, attribute in ATTRIBUTES_BY_KEY.items()}
        self.cache.put(self.key, {name: tensor.cpu().numpy() for name, tensor in tensors.items()}, progress)

    def restore_state(self, state: TrainingState) -> None:
        """Load the checkpoint into `state`, if it exists."""
        if entry := self.cache.get(self.key):
            arrays, progress = entry
            tensors = {name: torch.tensor(array) for name, array in arrays.items()}
            for key, attribute in ATTRIBUTES_BY_KEY.items():
                setattr(state, attribute, progress[key])
            state.best_snapshot = select_prefix("best", tensors).copy
            state.restored_tensors = select_prefix("training", tensors)
            state.network.load_state_dict(select_prefix("weights", tensors))
            state.network.eval()
