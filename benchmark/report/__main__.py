"""`python -m benchmark.report`, which is `benchmark report`."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv.insert(1, "report")
    runpy.run_module("benchmark", run_name="__main__", alter_sys=True)
