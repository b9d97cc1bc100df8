"""Compiled matrix products, for matrices that are too small for BLAS to be efficient, or that are reused many times.

Widths are padded with zeros to a multiple of LANES, so no loop has a remainder.
"""

from typing import Any

import numpy as np
import torch
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from benchmark.storage.compilation import compile_cached
from benchmark.training.kernels.vectors import (
    JIT_OPTIONS,
    LANES,
    NO_ALLOCATION_OPTIONS,
    VECTOR_IR_TYPE,
    allocate_aligned,
    emit_address,
    emit_broadcast,
    emit_load,
    emit_store,
)

AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
PANEL_WIDTH = 2 * LANES
TILE_ROWS = 8 if AVX512 else 3  # the rows of a panel that fit in the vector registers


def _make_tile_kernel(height: int, width: int) -> Any:
    """Return an intrinsic that accumulates the `height` × `width` tile of a @ b at (row, column) in registers."""

    def generate_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def emit_pointer(argument_index: int, *position: Any) -> Any:
            return emit_address(context, builder, signature.args[argument_index], arguments[argument_index], *position)

        a, _, _, row, column, add = arguments
        rows = [builder.add(row, row.type(offset)) for offset in range(height)]
        columns = [builder.add(column, column.type(offset)) for offset in range(0, width, LANES)]
        sums = {(i, j): cgutils.alloca_once_value(builder, VECTOR_IR_TYPE(None)) for i in rows for j in columns}
        with builder.if_then(add):
            for position, total in sums.items():
                builder.store(emit_load(builder, emit_pointer(2, *position)), total)
        depth = builder.extract_value(context.make_array(signature.args[0])(context, builder, a).shape, 1)
        with cgutils.for_range(builder, depth) as loop:
            right = {j: emit_load(builder, emit_pointer(1, loop.index, j)) for j in columns}
            left = {i: emit_broadcast(builder, builder.load(emit_pointer(0, i, loop.index))) for i in rows}
            for (i, j), total in sums.items():
                term = builder.fmul(left[i], right[j], flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for position, total in sums.items():
            emit_store(builder, emit_pointer(2, *position), builder.load(total))

    @intrinsic
    def multiply_tile(typing: Any, a: Any, b: Any, out: Any, row: Any, column: Any, add: Any) -> Any:
        return types.void(a, b, out, types.intp, types.intp, types.boolean), generate_ir

    return multiply_tile


_block, _pair, _row = (_make_tile_kernel(height, PANEL_WIDTH) for height in (TILE_ROWS, 2, 1))
_narrow_block, _narrow_row = (_make_tile_kernel(height, LANES) for height in (TILE_ROWS, 1))


@compile_cached(**NO_ALLOCATION_OPTIONS)
def multiply_matrices(a: np.ndarray, b: np.ndarray, out: np.ndarray, add: bool) -> None:
    """Write a @ b to `out`, or add it to `out` if `add` is set."""
    tiled_rows = len(a) - len(a) % TILE_ROWS
    for column in range(0, out.shape[1], PANEL_WIDTH):
        is_wide = out.shape[1] - column >= PANEL_WIDTH
        paired_rows = len(a) - (len(a) - tiled_rows) % 2 if is_wide else tiled_rows
        for row in range(0, tiled_rows, TILE_ROWS):
            _block(a, b, out, row, column, add) if is_wide else _narrow_block(a, b, out, row, column, add)
        for row in range(tiled_rows, paired_rows, 2):
            _pair(a, b, out, row, column, add)
        for row in range(paired_rows, len(a)):
            _row(a, b, out, row, column, add) if is_wide else _narrow_row(a, b, out, row, column, add)


@compile_cached(**JIT_OPTIONS)
def pack_panels(matrix: np.ndarray) -> np.ndarray:
    """Split the columns of `matrix` into contiguous panels, [panel, row, PANEL_WIDTH]."""
    rows, columns = matrix.shape
    count = -(-columns // PANEL_WIDTH)
    panels = allocate_aligned(count * rows, PANEL_WIDTH).reshape(count, rows, PANEL_WIDTH)
    for panel in range(count):
        copy_block(
            matrix[:, panel * PANEL_WIDTH :], panels[panel], rows, min(PANEL_WIDTH, columns - panel * PANEL_WIDTH)
        )
    return panels


@compile_cached(**NO_ALLOCATION_OPTIONS)
def multiply_panels(a: np.ndarray, b: np.ndarray, out: np.ndarray, add: bool) -> None:
    """As `multiply_matrices`, with `b` from `pack_panels`."""
    for panel in range(len(b)):
        multiply_matrices(a, b[panel], out[:, panel * PANEL_WIDTH : (panel + 1) * PANEL_WIDTH], add)


@compile_cached(**NO_ALLOCATION_OPTIONS)
def copy_block(source: np.ndarray, target: np.ndarray, rows: int, columns: int) -> None:
    for row in range(rows):
        for column in range(columns):
            target[row, column] = source[row, column]
