"""`python -m benchmark.detect`, which is `benchmark detect`."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv.insert(1, "detect")
    runpy.run_module("benchmark", run_name="__main__", alter_sys=True)
