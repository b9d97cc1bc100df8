"""Run jobs on a Ray cluster. Needs the `ray` extra."""

from collections.abc import Generator, Sequence
from typing import Any

import ray

from benchmark.sweep.job import Job, JobOutput
from benchmark.sweep.remote import RemoteTask, collect_saved_cells


def run_on_ray(jobs: Sequence[Job], task: RemoteTask, settings: dict[str, Any]) -> Generator[JobOutput]:
    """Yield each job's outputs when it ends. `settings` are those of Hydra's Ray launcher."""
    # With no address Ray would start a cluster, which queries the cloud providers' metadata services.
    ray.init(**settings["ray"]["init"] | {"address": settings["ray"]["init"].get("address") or "auto"})
    try:
        remote_function = ray.remote(RemoteTask.__call__).options(**settings["ray"]["remote"])
        submitted = {remote_function.remote(task, job): job for job in jobs}
        while submitted:
            (reference,), _ = ray.wait(list(submitted))
            job = submitted.pop(reference)
            try:
                yield from ray.get(reference)
            except ray.exceptions.RayError as error:
                yield collect_saved_cells(job, task.context, f"the Ray task failed: {error}")
    finally:
        ray.shutdown()  # which cancels the unfinished tasks
