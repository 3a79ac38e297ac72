"""Builds the benchmark, and times each row in poolx, at the memory floor and in every peer that is installed."""

import argparse
import importlib
import importlib.util
import math
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from report import Result, chart, summary, table
from rows import Routes, Row, read_rows

HERE = Path(__file__).resolve().parent
# A peer's name, the package that it needs, and its routes.
PEERS = {
    "PyTorch": ("torch", "peer_torch", "routes"),
    "ORT": ("onnxruntime", "peer_onnxruntime", "routes"),
    "TF": ("tensorflow", "peer_tensorflow", "routes"),
    "XNNPACK": ("ai_edge_litert", "peer_xnnpack", "routes"),
    "OpenCV": ("cv2", "peer_imaging", "opencv"),
    "SciPy": ("scipy", "peer_imaging", "scipy"),
    "tinybrain": ("tinybrain", "peer_imaging", "tinybrain"),
}
HELD_TO_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "OPENCV_CPU_DISABLE": "AVX512-SKX"}


def build(target: str, avx2: bool, baseline: str | None) -> Path:
    folder = HERE.parent / "build" / ("bench-avx2" if avx2 else "bench")
    options = [
        "-DBUILD_TESTING=OFF",
        "-DPOOLX_BUILD_BENCHMARKS=ON",
        f"-DPOOLX_ARCH={'x86-64-v3' if avx2 else 'native'}",
        *([] if baseline is None else [f"-DPOOLX_BASELINE={baseline}"]),
    ]
    libraries = f"-DPOOLX_CONDA_PREFIX={folder.parent / 'conda'}"
    subprocess.run(["cmake", "-S", HERE.parent, "-B", folder, libraries, *options], check=True, stdout=sys.stderr)
    subprocess.run(["cmake", "--build", folder, "-j2", "--target", target], check=True, stdout=sys.stderr)
    return folder / "benchmarks" / target


def milliseconds(run: Callable[[], object]) -> float:
    """The median of the calls in about 0.2 s, after one to warm up unless that takes over a second."""
    times: list[float] = []
    while not times or (times[0] < 1000 and (len(times) < 4 or sum(times[1:]) < 200)):
        start = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:] or times)


def peer_time(name: str, routes: Callable[[Row], Routes], row: Row) -> float:
    best = math.inf
    try:
        for run in routes(row):
            best = min(best, milliseconds(run))
    except Exception as problem:  # each framework has its own types for a missing kernel
        print(f"{row.label}: {name} cannot run it: {' '.join(str(problem).split())[:120]}", file=sys.stderr)
    return best


def time_row(program: Path, path: Path, row: Row, peers: dict[str, Callable[[Row], Routes]]) -> Result:
    environment = os.environ | {"OMP_PROC_BIND": "true"}
    output = subprocess.run([program, path, f"^{row.label}$"], check=True, stdout=subprocess.PIPE, env=environment)
    _, mebibytes, overlaps, poolx, floor, onednn, baseline = output.stdout.decode().splitlines()[1].split("\t")
    times = {"oneDNN": math.inf if onednn == "-" else float(onednn)}
    times |= {name: peer_time(name, routes, row) for name, routes in peers.items()}
    time.sleep(0.3)  # until the peers' threads have stopped spinning
    times = {name: value for name, value in times.items() if value < math.inf}
    earlier = None if baseline == "-" else float(baseline)
    return Result(row.label, int(mebibytes), overlaps == "yes", float(poolx), float(floor), times, earlier)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression on op/name/layout")
    parser.add_argument("--table", type=Path, default=HERE / "workloads.tsv")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--avx2", action="store_true", help="hold poolx, and the peers that allow it, to AVX2")
    parser.add_argument("--baseline", default="", help="time an earlier commit too, or `compiled` for that target")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="the Python peers; oneDNN always runs")
    parser.add_argument("--chart", type=Path, help="write the leads to this SVG file")
    arguments = parser.parse_args()
    rows = [row for row in read_rows(arguments.table) if re.search(arguments.filter, row.label)]
    if not rows:
        parser.error(f"no row matches {arguments.filter}")

    os.environ.update(
        {"OMP_NUM_THREADS": str(arguments.threads), "TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "1"}
    )
    os.environ.update(HELD_TO_AVX2 if arguments.avx2 else {})
    program = build("poolx_bench", arguments.avx2, arguments.baseline)
    peers = {}
    for name in arguments.peers:
        package, module, function = PEERS[name]
        if importlib.util.find_spec(package):
            peers[name] = getattr(importlib.import_module(module), function)
        else:
            print(f"missing peer: {name}", file=sys.stderr)

    results = [time_row(program, arguments.table, row, peers) for row in rows]
    print(table(results))
    print(summary(results), file=sys.stderr)
    if arguments.chart:
        arguments.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
