"""HyperQueue's side of jobs_bench.m. For each count that it reads, it runs `true` so many times on
two cores, and prints the seconds that this took."""

import os
import tempfile
import time

os.environ["TQDM_DISABLE"] = "1"

from hyperqueue import Job
from hyperqueue.cluster import LocalCluster, WorkerConfig


def main() -> None:
    # Its server prints a table at the start.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(folder, WorkerConfig(cores=2)) as cluster,
    ):
        client = cluster.client()
        for line in iter(input, "quit"):
            began = time.perf_counter()
            job = Job()
            for _ in range(int(line)):
                job.program(["true"], stdout=None, stderr=None)
            assert client.wait_for_jobs([client.submit(job)])
            print(time.perf_counter() - began, file=answers, flush=True)


if __name__ == "__main__":
    main()
