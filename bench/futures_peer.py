"""Python's side of futures_bench.m. For each line of a method and a count, it makes so many empty
calls on two processes, and prints the seconds that they took."""

import time
from concurrent.futures import ProcessPoolExecutor


def one_by_one(pool: ProcessPoolExecutor, count: int) -> list[int]:
    return [pool.submit(abs, k).result() for k in range(count)]


def all_at_once(pool: ProcessPoolExecutor, count: int) -> list[int]:
    return [future.result() for future in [pool.submit(abs, k) for k in range(count)]]


def main() -> None:
    methods = {"one_by_one": one_by_one, "all_at_once": all_at_once}
    with ProcessPoolExecutor(2) as pool:
        for line in iter(input, "quit"):
            method, count = line.split()
            began = time.perf_counter()
            results = methods[method](pool, int(count))
            seconds = time.perf_counter() - began
            assert results == list(range(int(count)))
            print(seconds, flush=True)


if __name__ == "__main__":
    main()
