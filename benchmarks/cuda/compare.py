"""Times the rows of workloads.tsv on a GPU: poolx beside a device-to-device copy, cuDNN and PyTorch.

Every result is first checked against PyTorch's. The table goes to stdout, and what a peer could not run to stderr.
"""

import argparse
import csv
import math
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from contenders import DTYPES, OPS, Problem, Run, numbers, poolx, pytorch
from cudnn import cudnn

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


def agrees(result: torch.Tensor, expected: torch.Tensor) -> bool:
    if result.dtype == torch.uint8:
        return bool(torch.equal(result.float(), expected.round()))
    tolerance = 1e-4 if result.dtype == torch.float32 else 1e-2
    return result.shape == expected.shape and bool(torch.allclose(result.float(), expected, tolerance, tolerance))


def peer_time(label: str, make: Callable[[], Run], expected: torch.Tensor, device: str) -> float:
    """Infinite if the peer cannot run the row. A peer that gives another result is timed all the same."""
    try:
        run = make()
        if not agrees(run(), expected):
            print(f"{label}: its result differs from the reference", file=sys.stderr)
        return milliseconds(run, device)
    except (RuntimeError, OSError) as problem:
        print(f"{label}: {str(problem).splitlines()[0]}", file=sys.stderr)
        return math.inf


def problem_for(row: dict[str, str], device: str) -> Problem:
    if device == "cpu":
        small = "x".join(str(min(extent, 32)) for extent in numbers(row["spatial"]))
        return Problem.of(row | {"spatial": small, "channels": str(min(int(row["channels"]), 8))}, 2, device)
    item = int(row["channels"]) * math.prod(numbers(row["spatial"])) * DTYPES[row["dtype"]].itemsize
    past_cache = math.ceil(CACHE_MULTIPLE * torch.cuda.get_device_properties(0).L2_cache_size / item)
    return Problem.of(row, max(int(row["batch"]), past_cache), device)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="rows.cpp, built as a shared library")
    parser.add_argument(
        "--on-host", action="store_true", help="rehearse on small tensors with a library built for the host"
    )
    arguments = parser.parse_args()
    device = "cpu" if arguments.on_host else "cuda"
    torch.manual_seed(0)
    with (Path(__file__).parent.parent / "workloads.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["op"] in OPS and row["dtype"] in DTYPES]

    print(
        "# a rehearsal on the host: the times mean nothing"
        if arguments.on_host
        else f"# {torch.cuda.get_device_name()}"
    )
    print("row\tbatch\tcopy_ms\tpoolx_ms\tcudnn_ms\ttorch_ms\tof_copy_bandwidth\tlead", flush=True)
    leads, wrong = [], 0
    for row in rows:
        label = "/".join(row[key] for key in ("op", "name", "layout"))
        p = problem_for(row, device)
        expected = pytorch(p, exact=True)()
        ours = poolx(p, arguments.library.resolve())
        if not agrees(ours(), expected):
            print(f"{label}\tWRONG RESULT", flush=True)
            wrong += 1
            continue
        source = torch.empty(p.bytes_moved() // 2, dtype=torch.uint8, device=device)
        copy = milliseconds(partial(torch.empty_like(source).copy_, source), device)
        own = milliseconds(ours, device)
        peers = [
            peer_time(f"{label}, {peer.__name__}", partial(peer, p), expected, device) for peer in (cudnn, pytorch)
        ]
        lead = min(peers) / own
        leads += [lead] if math.isfinite(lead) else []
        figures = [f"{value:.4g}" if math.isfinite(value) else "-" for value in (copy, own, *peers, copy / own, lead)]
        print(label, p.shape[0], *figures, sep="\t", flush=True)

    mean = statistics.geometric_mean(leads) if leads else math.nan
    print(f"# {len(rows)} rows, {wrong} wrong, {sum(lead < 1 for lead in leads)} lost; geometric-mean lead {mean:.2f}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
