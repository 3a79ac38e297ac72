"""Times the rows of a table on a GPU: poolx beside a device-to-device copy, cuDNN and PyTorch.

Every result is first checked against PyTorch's. The table goes to stdout, and what a peer could not run to stderr.
"""

import argparse
import math
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from contenders import DTYPES, Problem, Run, poolx, pytorch
from cudnn import cudnn
from problems import TABLES, Geometry, label_of, numbers, read_rows

CACHE_MULTIPLE = 4


def milliseconds(run: Run, device: str) -> float:
    """The median of five bursts. A burst is queued at once, so that the host's share is hidden."""

    def burst(calls: int) -> float:
        if device == "cpu":
            began = time.perf_counter()
            run()
            return 1000 * (time.perf_counter() - began)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        run()
        start.record()
        for _ in range(calls):
            run()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / calls

    first = burst(1)
    if device == "cpu":
        return first
    return statistics.median(burst(max(1, min(50, int(20 / first)))) for _ in range(5))


def call_milliseconds(run: Run, device: str) -> float:
    """The median of single calls, each from before the host's planning until the device has finished."""
    times = []
    for _ in range(1 if device == "cpu" else 50):
        began = time.perf_counter()
        run()
        if device != "cpu":
            torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def agrees(result: torch.Tensor, expected: torch.Tensor) -> bool:
    if result.dtype == torch.uint8:
        return bool(torch.equal(result.float(), expected.round()))
    tolerance = 1e-4 if result.dtype == torch.float32 else 1e-2
    # A long sum's error follows the size of the sums, not that of one which happens to cancel.
    floor = tolerance * max(1.0, float(expected.abs().mean()))
    return result.shape == expected.shape and bool(torch.allclose(result.float(), expected, tolerance, floor))


def peer_time(label: str, make: Callable[[], Run], expected: torch.Tensor, timer: Callable[[Run], float]) -> float:
    """Infinite if the peer cannot run the row. A peer that gives another result is timed all the same."""
    try:
        run = make()
        if not agrees(run(), expected):
            print(f"{label}: its result differs from the reference", file=sys.stderr)
        return timer(run)
    except (RuntimeError, OSError) as problem:
        print(f"{label}: {str(problem).splitlines()[0]}", file=sys.stderr)
        return math.inf


def problem_for(row: dict[str, str], device: str, batch_one: bool) -> Problem:
    if device == "cpu":
        axes = zip(numbers(row["spatial"]), Geometry(row, 1).size, strict=True)
        small = "x".join(str(min(extent, max(32, size))) for extent, size in axes)
        return Problem(row | {"spatial": small, "channels": str(min(int(row["channels"]), 8))}, 2, device)
    item = int(row["channels"]) * math.prod(numbers(row["spatial"])) * DTYPES[row["dtype"]].itemsize
    past_cache = math.ceil(CACHE_MULTIPLE * torch.cuda.get_device_properties(0).L2_cache_size / item)
    return Problem(row, 1 if batch_one else max(int(row["batch"]), past_cache), device)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, help="the folder of rows.cpp's shared libraries")
    parser.add_argument(
        "--on-host", action="store_true", help="rehearse on small tensors with a library built for the host"
    )
    parser.add_argument("--table", type=Path, default=TABLES / "workloads.tsv")
    parser.add_argument("--batch-one", action="store_true", help="time single calls, with the host's planning")
    parser.add_argument("--rows", default="", help="a regular expression on op/name/layout")
    parser.add_argument("--once", action="store_true", help="check each row and time nothing, for a profiler")
    arguments = parser.parse_args()
    device = "cpu" if arguments.on_host else "cuda"
    torch.manual_seed(0)
    rows = [row for row in read_rows(arguments.table) if re.search(arguments.rows, label_of(row))]
    timer = partial(call_milliseconds if arguments.batch_one else milliseconds, device=device)

    print(
        "# a rehearsal on the host: the times mean nothing"
        if arguments.on_host
        else f"# {torch.cuda.get_device_name()}"
    )
    print("row\tbatch\tcopy_ms\tpoolx_ms\twaited_ms\tcudnn_ms\ttorch_ms\tof_copy_bandwidth\tlead", flush=True)
    leads, wrong = [], 0
    for row in rows:
        label = label_of(row)
        p = problem_for(row, device, arguments.batch_one)
        expected = pytorch(p, exact=True)()
        ours = poolx(p, arguments.libraries.resolve() / f"librows_{len(p.size)}d.so")
        if not agrees(ours(), expected):
            print(f"{label}\tWRONG RESULT", flush=True)
            wrong += 1
            continue
        if arguments.once:
            continue
        source = torch.empty(p.bytes_moved() // 2, dtype=torch.uint8, device=device)
        copy = timer(partial(torch.empty_like(source).copy_, source))
        own = timer(ours)
        peers = [peer_time(f"{label}, {peer.__name__}", partial(peer, p), expected, timer) for peer in (cudnn, pytorch)]
        lead = min(peers) / own
        leads += [lead] if math.isfinite(lead) else []
        times = (copy, own, call_milliseconds(ours, device), *peers)
        figures = [f"{value:.4g}" if math.isfinite(value) else "-" for value in (*times, copy / own, lead)]
        print(label, p.shape[0], *figures, sep="\t", flush=True)

    mean = statistics.geometric_mean(leads) if leads else math.nan
    print(f"# {len(rows)} rows, {wrong} wrong, {sum(lead < 1 for lead in leads)} lost; geometric-mean lead {mean:.2f}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
