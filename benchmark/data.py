"""`python -m benchmark.data`, which is `benchmark data`."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv.insert(1, "data")
    runpy.run_module("benchmark", run_name="__main__", alter_sys=True)
