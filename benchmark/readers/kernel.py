"""A compiled parser for blocks of plain decimal numbers, which is what most of a large sensor export is.

It gives the correctly rounded doubles that pyarrow gives, or reports that the block is not plain.
"""

import numpy as np

from benchmark.storage.compilation import compile_cached

NEWLINE, RETURN, QUOTE, MINUS, PLUS, ZERO, LOWER_E = b'\n\r"-+0e'
POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])  # all that are exact as doubles
MAX_DIGITS = 18  # fit in an int64
MAX_EXACT_MANTISSA = 2**53


@compile_cached(nogil=True, error_model="numpy")
def parse_plain_rows(
    content: np.ndarray, separator: int, decimal: int, is_text: np.ndarray, values: np.ndarray, spans: np.ndarray
) -> bool:
    """Fill `values` and `spans` from `content`, and return whether every line was plain.

    Args:
        content: The bytes of whole lines. The last byte must be a newline, which ends every scan.
        separator: The byte between cells.
        decimal: The byte of the decimal mark.
        is_text: For each column, whether it is kept as text.
        values: Receives the numbers, with shape (line, numeric column). An empty cell is NaN.
        spans: Receives the start and stop of each text cell, with shape (text column, line, 2).
    """
    position, one = np.uint64(0), np.uint64(1)  # unsigned indices need no wraparound check
    for row in range(len(values)):
        value_index = text_index = 0
        for column in range(len(is_text)):
            start = position
            if is_text[column]:
                terminator = QUOTE if content[position] == QUOTE else separator
                start = position = position + np.uint64(terminator == QUOTE)
                while content[position] != terminator and content[position] != NEWLINE:
                    position += one
                spans[text_index, row, 0], spans[text_index, row, 1] = start, position
                text_index += 1
                if terminator == QUOTE:
                    if content[position] != QUOTE:
                        return False
                    position += one
            else:
                is_negative = content[position] == MINUS
                digits_start = position = position + np.uint64(is_negative)
                mantissa, position = _read_digits(content, position, 0)
                digit_count, exponent = np.int64(position - digits_start), np.int64(0)
                if content[position] == decimal:
                    fraction_start = position = position + one
                    mantissa, position = _read_digits(content, position, mantissa)
                    exponent = -np.int64(position - fraction_start)
                    digit_count -= exponent
                if digit_count == 0:
                    if position != start:
                        return False
                    value = np.nan
                elif digit_count <= 15 and content[position] | 32 != LOWER_E:
                    value = mantissa / POWERS_OF_TEN[np.uint64(-exponent)]
                else:
                    value, position = _finish_number(content, digits_start, position, mantissa, exponent, digit_count)
                    if np.isnan(value):
                        return False
                values[row, value_index] = -value if is_negative else value
                value_index += 1
            if content[position] == RETURN:
                position += one
            if content[position] != (separator if column < len(is_text) - 1 else NEWLINE):
                return False
            position += one
    return True


@compile_cached(nogil=True)
def gather_text(content: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets and the bytes of an Arrow string array, from `spans` of shape (line, 2)."""
    offsets = np.zeros(len(spans) + 1, np.int64)
    offsets[1:] = np.cumsum(spans[:, 1] - spans[:, 0])
    text = np.empty(offsets[-1], np.uint8)
    for row in range(len(spans)):
        cell, destination = content[spans[row, 0] : spans[row, 1]], text[offsets[row] :]
        for index in range(len(cell)):
            destination[index] = cell[index]
    return offsets, text


@compile_cached(nogil=True)
def _read_digits(content: np.ndarray, position: np.uint64, number: int) -> tuple[int, np.uint64]:
    """Return `number` with the digits at `position` appended, and the index after them."""
    while ZERO <= content[position] <= ZERO + 9:
        number = 10 * number + (int(content[position]) - ZERO)
        position += np.uint64(1)
    return number, position


@compile_cached(nogil=True, error_model="numpy")
def _finish_number(
    content: np.ndarray, start: np.uint64, position: np.uint64, mantissa: int, exponent: np.int64, digit_count: np.int64
) -> tuple[float, np.uint64]:
    """Return a number with many digits or an exponent, or NaN if it may round wrongly, and the index after it."""
    one = np.uint64(1)
    while digit_count > MAX_DIGITS and content[start] <= ZERO and start < position:  # leading zeros and the mark
        digit_count, start = digit_count - (content[start] == ZERO), start + one
    if content[position] | 32 == LOWER_E:
        position += one
        sign = -1 if content[position] == MINUS else 1
        exponent_start = position = position + np.uint64((content[position] == MINUS) | (content[position] == PLUS))
        written, position = _read_digits(content, position, 0)
        if not 0 < position - exponent_start < 4:
            return np.nan, position
        exponent += sign * written
    if digit_count > MAX_DIGITS or abs(exponent) >= len(POWERS_OF_TEN):
        return np.nan, position
    power = POWERS_OF_TEN[abs(exponent)]
    if mantissa <= MAX_EXACT_MANTISSA:  # both operands are exact, so one rounding gives the nearest double
        return (mantissa / power if exponent < 0 else mantissa * power), position
    if exponent > 0:
        return np.nan, position
    high = float(mantissa)
    quotient = high / power
    product, product_error = _multiply_exactly(quotient, power)
    correction = (high - product - product_error + (mantissa - np.int64(high))) / power
    value = quotient + correction * (1 - 1e-9)
    return (value if value == quotient + correction * (1 + 1e-9) else np.nan), position


@compile_cached(nogil=True)
def _multiply_exactly(first: float, second: float) -> tuple[float, float]:
    """Return the rounded product and its rounding error, by Dekker's splitting into halves of 26 bits."""
    first_scaled, second_scaled = first * (2**27 + 1), second * (2**27 + 1)
    first_high, second_high = first_scaled - (first_scaled - first), second_scaled - (second_scaled - second)
    first_low, second_low, product = first - first_high, second - second_high, first * second
    error = first_high * second_high - product + first_high * second_low + first_low * second_high
    return product, error + first_low * second_low
