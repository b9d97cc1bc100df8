"""A small perceptron autoencoder's losses and gradients in one compiled pass, for processors with AVX-512.

In torch such a network spends half its time outside matrix products. Here one model's whole step stays in one core's
cache.
"""

import numpy as np

from benchmark.storage.compilation import compile_cached
from benchmark.training.kernels.matmul import copy_block, multiply_matrices
from benchmark.training.kernels.vectors import (
    JIT_OPTIONS,
    LANES,
    allocate_aligned,
    compute_tanh,
    load_vector,
    store_vector,
)

MAX_INPUT_WIDTH = 320  # for wider inputs BLAS is as fast


@compile_cached(**JIT_OPTIONS)
def run_autoencoder_step(
    windows: np.ndarray,
    sample_weights: np.ndarray,
    flat_weights: np.ndarray,
    widths: np.ndarray,
    has_tanh: np.ndarray,
    gradients: np.ndarray,
) -> np.ndarray:
    """Return each model's weighted mean squared error, [model], and write its gradient.

    Args:
        windows: Flattened inputs, [model, batch, value].
        sample_weights: [model, batch], with the zeros for padding last.
        flat_weights: [model, parameter]: for each layer its weights [input, output], then its biases.
        widths: The input width, then each layer's output width.
        has_tanh: For each layer, whether tanh follows it.
        gradients: The output buffer, shaped as `flat_weights`. With no rows, the backward pass is skipped.
    """
    depth, losses = len(has_tanh), np.zeros(len(windows), np.float32)
    values = [allocate_aligned(windows.shape[1], width) for width in widths]
    d_values = [allocate_aligned(windows.shape[1], width if layer else 0) for layer, width in enumerate(widths)]
    weights = [allocate_aligned(widths[layer] + 1, widths[layer + 1]) for layer in range(depth)]
    transposed = [allocate_aligned(widths[layer + 1], widths[layer] if layer else 0) for layer in range(depth)]
    for model_index in range(len(windows)):
        window_count, offset = int(np.count_nonzero(sample_weights[model_index])), 0
        copy_block(windows[model_index], values[0], window_count, widths[0])
        for layer in range(depth):
            inputs, outputs, out = widths[layer], widths[layer + 1], values[layer + 1]
            block = flat_weights[model_index, offset : offset + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
            offset += block.size
            copy_block(block, weights[layer], inputs + 1, outputs)
            multiply_matrices(values[layer][:window_count, :inputs], weights[layer], out, False)
            _add_bias(out[:window_count], weights[layer][inputs:], has_tanh[layer])
        for row in range(window_count):
            sample_weight, total = sample_weights[model_index, row] / np.float32(widths[0]), np.float32(0)
            output, target, d_output = values[depth][row], values[0][row], d_values[depth][row]
            for column in range(len(output)):
                difference = output[column] - target[column]
                total += difference * difference
                d_output[column] = (sample_weight + sample_weight) * difference
            losses[model_index] += sample_weight * total
        for layer in range(depth - 1 if len(gradients) else -1, -1, -1):
            inputs, outputs, d_output = widths[layer], widths[layer + 1], d_values[layer + 1]
            offset -= (inputs + 1) * outputs
            block = gradients[model_index, offset : offset + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
            _backward_bias(d_output[:window_count], values[layer + 1], weights[layer][inputs:], has_tanh[layer])
            if layer:
                copy_block(weights[layer].T, transposed[layer], outputs, inputs)
                multiply_matrices(d_output[:window_count, :outputs], transposed[layer], d_values[layer], False)
            multiply_matrices(values[layer][:window_count, :inputs].T, d_output, weights[layer], False)
            copy_block(weights[layer], block, inputs + 1, outputs)
    return losses


@compile_cached(**JIT_OPTIONS)
def _add_bias(values: np.ndarray, bias: np.ndarray, has_tanh: bool) -> None:
    for row in range(len(values)):
        for column in range(0, values.shape[1], LANES):
            value = load_vector(values, row, column) + load_vector(bias, 0, column)
            store_vector(values, row, column, compute_tanh(value) if has_tanh else value)


@compile_cached(**JIT_OPTIONS)
def _backward_bias(d_output: np.ndarray, values: np.ndarray, total: np.ndarray, has_tanh: bool) -> None:
    """Propagate `d_output` through the tanh in place, if there is one, and sum its rows into `total`."""
    total[:] = 0
    for row in range(len(d_output)):
        for column in range(0, d_output.shape[1], LANES):
            gradient, value = load_vector(d_output, row, column), load_vector(values, row, column)
            gradient = gradient * (1 - value * value) if has_tanh else gradient
            store_vector(d_output, row, column, gradient)
            store_vector(total, 0, column, load_vector(total, 0, column) + gradient)
