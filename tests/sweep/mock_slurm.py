"""Stands in for sbatch, sacct and scancel, as its first argument says. Jobs run on this machine."""

import os
import re
import subprocess
import sys
from pathlib import Path

STATE_DIRECTORY = Path(os.environ["MOCK_SLURM_DIRECTORY"])


def submit_array(script_path):
    script = Path(script_path).read_text()
    task_count = int(match[1]) + 1 if (match := re.search(r"--array=0-(\d+)", script)) else 1
    submitted_count = len(list(STATE_DIRECTORY.glob("*.state")))
    if task_count > int(os.environ["MOCK_SLURM_MAX_ARRAY_SIZE"]):
        sys.exit("sbatch: error: Batch job submission failed: Invalid job array specification")
    if submitted_count + task_count > int(os.environ["MOCK_SLURM_MAX_JOBS"]):
        sys.exit("sbatch: error: QOSMaxSubmitJobPerUserLimit")
    job_id = str(100 + submitted_count)
    command = re.search(r"^srun .*?(\S+ -u -m submitit.*)", script, re.MULTILINE)[1]
    for index in range(task_count):
        state_path = STATE_DIRECTORY / (f"{job_id}_{index}.state" if match else f"{job_id}.state")
        state_path.write_text("RUNNING")
        environment = {"SLURM_JOB_ID": job_id, "SUBMITIT_EXECUTOR": "slurm"}
        environment |= {"SLURM_ARRAY_JOB_ID": job_id, "SLURM_ARRAY_TASK_ID": str(index)} if match else {}
        task = f"if {command}; then echo COMPLETED; else echo FAILED; fi | tail -n 1 > {state_path}"
        subprocess.Popen(
            task, shell=True, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
    print(f"Submitted batch job {job_id}")


def print_states():
    print("JobID|State|NodeList")
    for path in STATE_DIRECTORY.glob("*.state"):
        print(f"{path.stem}|{path.read_text().strip() or 'RUNNING'}|localhost")


match sys.argv[1]:
    case "sbatch":
        submit_array(sys.argv[-1])
    case "sacct":
        print_states()
    case "scancel":
        (STATE_DIRECTORY / "cancelled").write_text(" ".join(sys.argv[2:]))
