"""Time every stage and model beside a plain baseline: python scripts/speed [PART ...]. Run nothing else meanwhile."""

import argparse
import os
import tempfile

import commands
import detectors
import gpu
import memory
import stages
import training
from measuring import CPU_TIME_VARIABLE

from benchmark.report.exports import format_markdown

PARTS = {
    "training": training.measure_table,
    "recent": training.measure_recent_networks,
    "gpu": gpu.measure_table,
    "evaluation": stages.measure_evaluation,
    "vus": stages.measure_vus,
    "best_threshold": stages.measure_best_threshold,
    "sweep": commands.measure_sweep,
    "simulator": commands.measure_simulator,
    "stream": detectors.measure_stream,
    "ensemble": detectors.measure_ensemble,
    "memory": memory.measure_table,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)}; by default all but gpu")
    parser.add_argument("--models", nargs="*", help="only these, in the parts training, recent, gpu and memory")
    parser.add_argument("--device", help="the torch device of the parts gpu (default cuda) and recent (default cpu)")
    parser.add_argument("--cpu-time", action="store_true", help="measure CPU time on one thread, for a busy machine")
    parser.add_argument("--tsb-ad", metavar="PYTHON", help="the interpreter of an environment that has TSB-AD")
    arguments = parser.parse_args()
    if arguments.cpu_time:
        os.environ[CPU_TIME_VARIABLE] = "1"
    with tempfile.TemporaryDirectory() as arguments.work_directory:
        os.environ["XDG_CACHE_HOME"] = arguments.work_directory
        for part in arguments.parts or [name for name in PARTS if name != "gpu"]:
            print(format_markdown(PARTS[part](arguments)), flush=True)
