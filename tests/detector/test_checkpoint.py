import io
from contextlib import suppress

import numpy as np
import pytest

from benchmark.core.exceptions import InputError
from benchmark.detector.checkpoint import Checkpoint


class InterruptedFile(io.FileIO):
    """Stands for a process that is killed after `byte_count` bytes of a write."""

    byte_count = 0

    def write(self, content):
        super().write(content[: self.byte_count])
        raise KeyboardInterrupt


class BrokenPipe(io.BytesIO):
    def write(self, content):
        raise BrokenPipeError


@pytest.mark.parametrize("byte_count", [0, 4, 11])
def test_each_line_reaches_a_file_once_wherever_the_write_is_interrupted(tmp_path, byte_count):
    (path := tmp_path / "alarms.csv").write_text("earlier\n")
    with InterruptedFile(path, "a") as output, suppress(KeyboardInterrupt):
        output.byte_count = byte_count
        Checkpoint(tmp_path, "detector", output).save_state({"sums": np.arange(2.0), "peak": -np.inf}, "first\nnext\n")
    for _ in range(2):
        with path.open("ab") as output:
            state = Checkpoint(tmp_path, "detector", output).restore_state()
    np.testing.assert_equal(state, {"sums": [0, 1], "peak": -np.inf})
    assert path.read_text() == "earlier\nfirst\nnext\n"


def test_a_pipe_receives_only_the_lines_that_were_not_delivered(tmp_path):
    outputs = io.BytesIO(), io.BytesIO()
    with pytest.raises(BrokenPipeError):
        Checkpoint(tmp_path, "detector", BrokenPipe()).save_state({}, "line\n")
    for output in outputs:
        Checkpoint(tmp_path, "detector", output).restore_state()
    assert [output.getvalue() for output in outputs] == [b"line\n", b""]


def test_a_checkpoint_of_another_detector_is_refused(tmp_path):
    Checkpoint(tmp_path, "first", io.BytesIO()).save_state({}, "")
    with pytest.raises(InputError, match="belongs to another detector"):
        Checkpoint(tmp_path, "second", io.BytesIO()).restore_state()
