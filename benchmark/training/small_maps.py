"""Padded 3 × 3 convolutions of feature maps up to 4 × 4, on which torch's CPU kernels are several times slower."""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn import functional

POINTS = (0, 1, -1, 0.5, -2, -0.5)  # interpolation points, chosen for a low condition number


def make_convolution(layer: nn.Conv2d, side: int) -> Callable[[Tensor], Tensor]:
    """Return a function equal to `layer` on maps of `side` × `side`. The weights are transformed once for all calls."""
    if side == 1:  # all taps except the centre read only padding
        return partial(functional.conv2d, weight=layer.weight[..., 1:2, 1:2].contiguous(), bias=layer.bias)
    if side + 2 > len(POINTS) or not layer.weight.is_cpu:
        return layer
    map_transform, kernel_transform, inverse_transform = (
        matrix.to(layer.weight.dtype) for matrix in _get_toom_cook_matrices(side)
    )
    weights = (kernel_transform @ layer.weight.flatten(0, 1).flatten(1).T).unflatten(1, layer.weight.shape[:2]).mT

    def apply_convolution(maps: Tensor) -> Tensor:
        values = (map_transform @ maps.permute(2, 3, 0, 1).reshape(side * side, -1)).unflatten(1, maps.shape[:2])
        result = (inverse_transform @ torch.bmm(values, weights).flatten(1)).view(side, side, len(maps), -1)
        return (result if layer.bias is None else result + layer.bias).permute(2, 3, 0, 1)

    return apply_convolution


@cache
def _get_toom_cook_matrices(side: int) -> tuple[Tensor, ...]:
    """Return the matrices that evaluate a map and a kernel as polynomials at POINTS, and interpolate their product."""
    with torch.inference_mode(False):  # the cached matrices may later enter autograd
        powers = torch.linalg.vander(torch.tensor(POINTS[: side + 2], dtype=torch.float64))
        along_one_axis = powers[:, :side], powers[:, :3].flip(1), powers.inverse()[1:-1]
        return tuple(torch.kron(matrix.contiguous(), matrix.contiguous()) for matrix in along_one_axis)
