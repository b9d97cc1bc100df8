"""What the cluster backends share.

Hydra's launchers return only when all jobs have ended, and raise at the first failure. The backends take their
settings, but await each job separately.
"""

from dataclasses import dataclass

from benchmark.core.exceptions import WorkerError
from benchmark.sweep.job import Job, JobOutput, RunContext, run_in_process
from benchmark.sweep.pool import WorkerPool
from benchmark.sweep.processes import enable_progress_logging
from benchmark.sweep.worker import Limits


@dataclass(frozen=True)
class RemoteTask:
    """The callable that a cluster node runs. It starts a supervised process only if there are limits to enforce."""

    context: RunContext
    limits: Limits

    def __call__(self, job: Job) -> list[JobOutput]:
        enable_progress_logging()
        if self.limits == Limits():
            return list(run_in_process([job], self.context))
        with WorkerPool([job], self.context, self.limits, worker_count=1).start_jobs([job]) as outputs:
            return list(outputs)


def collect_saved_cells(job: Job, context: RunContext, cause: str) -> JobOutput:
    """Return the cells that the job saved before it failed, and the others marked as failed with `cause`."""
    failed_cells = job.make_failure(WorkerError(cause)).cells
    return JobOutput([context.results.load_finished(cell) or cell for cell in failed_cells])
