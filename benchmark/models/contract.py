"""The contract checks that every model must pass. Run them on your own with `check_model(lambda: MyModel(...))`."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch

from benchmark.core.entity import TrainingData
from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.models.base import Model
from benchmark.models.baselines import Random
from benchmark.models.neural import NeuralModel
from benchmark.training.network import get_trainable_parameters
from benchmark.training.noise import StreamNoise

CHANNEL_COUNT = 12


def recording(rows: int, channels: int = CHANNEL_COUNT, seed: int = 0) -> np.ndarray:
    """Return simulated float32 values [rows, channels] within [0, 1]: noisy sinusoids with periods of 11 and 17."""
    rng = np.random.default_rng(seed)
    phase = 2 * np.pi * (np.arange(rows)[:, None] + rng.uniform(0, 100)) / np.resize([11, 17], channels)
    return (0.5 + 0.4 * np.sin(phase + np.arange(channels)) + rng.normal(0, 0.02, phase.shape)).astype(np.float32)


def make_training_data(values: np.ndarray) -> TrainingData:
    """Return `values` [time, channel] as two training sequences, with every channel scored."""
    return TrainingData(
        Sequences(values, np.array([0, len(values) // 2 + 1, len(values)])), tuple(range(values.shape[1]))
    )


def _compute_errors(model: Model, *sequences: np.ndarray, first_row: int = 0) -> np.ndarray:
    return model.all_errors(Sequences.from_arrays(sequences), tuple(range(sequences[0].shape[1])), first_row).values


def _assert_close(actual: np.ndarray, expected: np.ndarray, message: str) -> None:
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=1e-4, err_msg=message)


class Contract:
    """Each `check_` method raises AssertionError if the model that `create_model` returns violates it."""

    def __init__(self, create_model: Callable[[], Model]) -> None:
        self._create_model = create_model

    def _fit_model(self, values: np.ndarray, seed: int = 0) -> Model:
        model = self._create_model()
        model.fit(make_training_data(values), seed)
        return model

    @cached_property
    def _model(self) -> Model:
        return self._fit_model(recording(self._row_count))

    @cached_property
    def _row_count(self) -> int:
        return max(400, 12 * getattr(self._create_model(), "window", 0))

    @cached_property
    def _test_values(self) -> np.ndarray:
        return recording(self._row_count // 2 + 1, seed=1)

    @cached_property
    def _test_errors(self) -> np.ndarray:
        return _compute_errors(self._model, self._test_values)

    @property
    def _min_length(self) -> int:
        model = self._model
        return model.warmup + (
            1 + int(model.lookahead) if np.isfinite(model.lookahead) else getattr(model, "window", 1)
        )

    def check_one_finite_output_per_row(self) -> None:
        model = self._model
        for row_count in self._min_length, self._min_length + 1, 2 * self._min_length + 37, self._row_count + 131:
            errors = _compute_errors(model, recording(row_count, seed=2))
            assert len(errors) == row_count and np.isfinite(errors).all()
            assert not model.per_channel or errors.shape[1] == CHANNEL_COUNT * model.errors_per_channel, (
                f"there are {errors.shape[1]} error columns for {CHANNEL_COUNT} channels; set per_channel=False"
            )

    def check_same_seed_same_result(self) -> None:
        seed = int(self._model.deterministic)  # a deterministic model must not depend on the seed either
        refitted = self._fit_model(recording(self._row_count), seed)
        np.testing.assert_array_equal(_compute_errors(refitted, self._test_values), self._test_errors)

    def check_inputs_unmodified(self) -> None:
        train, test = recording(self._row_count), self._test_values.copy()
        _compute_errors(self._fit_model(train), test)
        assert np.array_equal(train, recording(self._row_count)) and np.array_equal(test, self._test_values)

    def check_batch_size_independence(self) -> None:
        model, expected = self._model, self._test_errors
        if isinstance(model, NeuralModel):
            batch_size, model.inference_batch_size = model.inference_batch_size, 7
            try:
                _assert_close(_compute_errors(model, self._test_values), expected, "errors depend on the batch size")
            finally:
                model.inference_batch_size = batch_size
        if model.streams:
            tail = _compute_errors(model, self._test_values[29:], first_row=29)[model.warmup :]
            _assert_close(tail, expected[29 + model.warmup :], "errors depend on more earlier rows than `warmup`")

    def check_no_undeclared_lookahead(self) -> None:
        changed = self._test_values.copy()
        first_changed_row = 3 * len(changed) // 4
        changed[first_changed_row:] = 2 - changed[first_changed_row:]
        unaffected = slice(int(max(first_changed_row - self._model.lookahead, 0)))
        actual = _compute_errors(self._model, changed)[unaffected]
        _assert_close(actual, self._test_errors[unaffected], "errors depend on more later rows than `lookahead`")

    def check_no_window_across_sequences(self) -> None:
        model, previous = self._model, recording(len(self._test_values), seed=3)
        actual = _compute_errors(model, previous, self._test_values)[len(previous) :]
        _assert_close(actual, self._test_errors, "errors depend on the previous sequence")
        if isinstance(model, NeuralModel):
            data = make_training_data(recording(self._row_count))
            starts, boundary = np.concatenate(model.split_starts(data)), data.series.bounds[1]
            is_inside = (starts >= boundary) | (starts + model.span <= boundary)
            assert is_inside.all(), "a training window crosses a sequence boundary"

    def check_constant_channels(self) -> None:
        for constant_channels in slice(2), slice(None):
            train = recording(self._row_count)
            train[:, constant_channels] = 0
            assert np.isfinite(_compute_errors(self._fit_model(train), train, self._test_values)).all()

    def check_short_input_error(self) -> None:
        if self._min_length == 1:
            assert len(_compute_errors(self._model, self._test_values[:1])) == 1
            return
        try:
            _compute_errors(self._model, self._test_values[: self._min_length - 1])
        except InputError as error:
            assert "too short" in str(error)
        else:
            raise AssertionError(f"an input of {self._min_length - 1} rows raised no InputError")

    def check_every_parameter_has_gradient(self) -> None:
        if not isinstance(self._model, NeuralModel):
            return
        state = self._model.create_training_states(make_training_data(recording(self._row_count)))[0]
        network, generator = state.network.train(), torch.Generator().manual_seed(0)
        for weight in network.parameters():  # a gain that starts at 0 would block the gradients of its branch
            if not weight.any():
                weight.data.fill_(0.01)
        windows = torch.tensor(state.series).unfold(0, self._model.span, 1).mT[:64].contiguous()
        network.start_epoch(1)  # a loss term may have weight 0 in the first epoch
        noise = StreamNoise([generator], np.array([len(windows)]), stacked=False, training=True)
        reached = set()
        for module, loss in zip(network.get_optimized_modules(), network.iterate_losses(windows, noise)):
            weights = list(get_trainable_parameters(module).values())
            gradients = torch.autograd.grad(loss.mean(), weights, allow_unused=True)
            reached |= {
                weight for weight, gradient in zip(weights, gradients) if gradient is not None and gradient.any()
            }
        unreached = [name for name, weight in get_trainable_parameters(network).items() if weight not in reached]
        assert not unreached, f"no gradient reaches {', '.join(unreached)}"

    def check_one_and_three_channels(self) -> None:
        for channel_count in 1, 3:
            model = self._fit_model(recording(self._row_count, channel_count))
            errors = _compute_errors(model, self._test_values[:, :channel_count].copy())
            assert len(errors) == len(self._test_values)
            assert errors.shape[1] in (channel_count * model.errors_per_channel, 1)

    def check_state_round_trip(self) -> None:
        try:
            state = self._model.state()
        except InputError as error:
            assert "cannot be saved" in str(error)
            return
        assert all(isinstance(array, np.ndarray) and array.dtype.kind in "biuf" for array in state.values())
        loaded = self._create_model()
        loaded.load_state({name: array.copy() for name, array in state.items()})
        _assert_close(_compute_errors(loaded, self._test_values), self._test_errors, "`state` is incomplete")

    def check_injected_fault_detected(self) -> None:
        if isinstance(self._model, Random):
            return
        faulty, fault_start = self._test_values.copy(), len(self._test_values) // 2
        fault_rows = slice(fault_start, fault_start + 20)
        faulty[fault_rows] += np.random.default_rng(4).uniform(0, 4, (20, CHANNEL_COUNT))
        scores = _compute_errors(self._model, faulty).sum(1)
        normal_score = scores[self._model.warmup : fault_start // 2].mean()
        assert scores[fault_rows].mean() > normal_score, "an injected fault scores no higher than normal rows"


CHECKS = [name for name in vars(Contract) if name.startswith("check_")]


def check_model(new_model: Callable[[], Model]) -> None:
    """Run every contract check.

    Args:
        new_model: Returns a new, unfitted model, preferably with small settings. A model class will do.

    Raises:
        AssertionError: If any check fails. The message names each failed check.
    """
    contract, failures = Contract(new_model), []
    for name in CHECKS:
        try:
            getattr(contract, name)()
        except Exception as error:
            failures.append(f"{name}: {type(error).__name__}: {str(error).strip()}")
    if failures:
        raise AssertionError("\n".join(failures))
