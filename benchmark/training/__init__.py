"""The training loop that every network uses, with model batching, checkpoints and CUDA graphs."""
