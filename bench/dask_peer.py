"""Dask's side of jobs_bench.m. For each count that it reads, it runs so many empty tasks on two
workers, and prints the seconds that they took."""

import logging
import time

import dask
from distributed import Client, LocalCluster

# These make it fastest for tasks that are short and alike.
SETTINGS = {
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.worker-saturation": "inf",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
}


def seconds_for(client: Client, count: int) -> float:
    began = time.perf_counter()
    futures = client.map(abs, range(count), pure=False)
    results = client.gather(futures)
    seconds = time.perf_counter() - began
    assert results == list(range(count))
    # Its cleaning up must not fall into the other side's turn.
    client.cancel(futures)
    while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
        time.sleep(0.01)
    return seconds


def main() -> None:
    with (
        dask.config.set(SETTINGS),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        for line in iter(input, "quit"):
            print(seconds_for(client, int(line)), flush=True)


if __name__ == "__main__":
    main()
