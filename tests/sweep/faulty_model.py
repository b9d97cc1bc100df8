"""A model that fails as `fault` says, on seed 0. It writes its process id to `<fault>.pid` in `directory`."""

import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmark import Model


def allocate_and_hold():
    return np.ones(10**8), time.sleep(600)


FAULTS = {
    "none": lambda: None,
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "sys_exit": lambda: sys.exit(0),
    "hang": lambda: time.sleep(600),
    "allocate": allocate_and_hold,
}


@dataclass
class Faulty(Model):
    trains_together = True
    fault: str
    directory: str

    def fit(self, data, seed):
        Path(self.directory, f"{self.fault}.pid").write_text(str(os.getpid()))
        if seed == 0:
            FAULTS[self.fault]()

    def errors(self, values):
        return np.abs(values - 0.5)
