"""The share of an H100's copy bandwidth that each row's machine code allows. docs/cuda.md has the method."""

import ctypes
import math
import mmap
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from problems import ELEMENT_BYTES, TABLES, Geometry, label_of, read_rows

INSTRUCTIONS_A_SECOND = 30e12
BYTES_A_SECOND = 3e12
LATENCY_SECONDS = 600e-9
MULTIPROCESSORS = 132


def short_names(symbols: list[str]) -> list[str]:
    """The type of each kernel's body, without namespaces."""
    text = subprocess.run(["c++filt", "-t"], input="\n".join(symbols), capture_output=True, text=True, check=True)
    names = [re.sub(r"\w+::| ", "", name) for name in text.stdout.splitlines()]
    return [re.sub(r"^voidrun_threads<(.*)>\(.*", r"\1", name) for name in names]


@dataclass
class Kernel:
    registers: int
    # The instructions and the loads that lie in so many loops; the first entries are for those in none.
    instructions: list[int]
    loads: list[int]
    # Of the walk kernel's loop, the instructions that only finish a window, and how many such places there are.
    finishing: int
    finishes: int


def weigh(code: str, registers: int, is_walk: bool) -> Kernel:
    listed = [(int(address, 16), text) for address, text in re.findall(r"/\*([0-9a-f]{4,5})\*/\s+(.*?);", code)]
    # After the last exit come the subroutines for rare cases of division.
    end = max(address for address, text in listed if "EXIT" in text)
    listed = [(address, text) for address, text in listed if address <= end]
    jumps = [(a, int(found[1], 16)) for a, text in listed if (found := re.search(r"\bBRA\b.*0x([0-9a-f]+)", text))]
    loops = {target: source for source, target in jumps if target <= source}
    stores = [address for address, text in listed if "STG" in text]
    skips: list[tuple[int, int]] = []
    for source, target in jumps if is_walk else []:
        is_inside = any(first <= source < target <= last for first, last in loops.items())
        if is_inside and any(source < store < target for store in stores) and (not skips or source >= skips[-1][1]):
            skips.append((source, target))
    kernel = Kernel(registers, [0] * 5, [0] * 5, 0, len(skips))
    for address, text in listed:
        if any(source < address < target for source, target in skips):
            kernel.finishing += 1
            continue
        depth = sum(first <= address <= last for first, last in loops.items())
        kernel.instructions[depth] += 1
        kernel.loads[depth] += "LDG" in text
    return kernel


def kernels_in(cubin: Path) -> dict[str, Kernel]:
    def dump(option: str) -> str:
        return subprocess.run(["cuobjdump", option, cubin], capture_output=True, text=True, check=True).stdout

    registers = dict(re.findall(r"Function (\S+):\s+REG:(\d+)", dump("-res-usage")))
    bodies = dump("-sass").split("Function : ")[1:]
    symbols = [body.split()[0] for body in bodies]
    return {
        name: weigh(body, int(registers[symbol]), name.startswith("walk_kernel"))
        for name, symbol, body in zip(short_names(symbols), symbols, bodies, strict=True)
    }


@dataclass
class Ceiling:
    label: str
    largest_window: int
    launches: int
    instructions_a_byte: float
    loads_in_flight: int
    registers: int
    by_latency: float
    planning: float

    @property
    def by_issue(self) -> float:
        return min(1.0, INSTRUCTIONS_A_SECOND / BYTES_A_SECOND / self.instructions_a_byte)

    @property
    def share(self) -> float:
        return min(self.by_issue, self.by_latency)


def ceiling_of(row: dict[str, str], kernels: dict[str, Kernel], library: ctypes.CDLL) -> Ceiling:
    geometry = Geometry(row, int(row["batch"]))
    # Only the pages that the sampled threads touch take memory.
    arrays = [mmap.mmap(-1, math.prod(geometry.shape) * ELEMENT_BYTES[geometry.dtype]) for _ in range(5)]
    call = geometry.call(ctypes.addressof(ctypes.c_char.from_buffer(array)) for array in arrays)
    launches = [line.split() for line in library.poolx_list_launches(ctypes.byref(call)).decode().splitlines()]
    instructions = waiting = 0.0
    busiest = (0.0, 0, 0)
    for name, (_, threads, *counted) in zip(short_names([each[0] for each in launches]), launches, strict=True):
        kernel = kernels[name]
        turns = [1.0, *map(float, counted)]
        own = sum(count * turn for count, turn in zip(kernel.instructions, turns, strict=True))
        own += kernel.finishing / max(kernel.finishes, 1) * turns[2]
        instructions += int(threads) * own
        # A thread waits for memory once in each turn of a loop that loads.
        waits = sum(turn for loads, turn in zip(kernel.loads, turns, strict=True) if loads)
        blocks = min(8, 65536 // (256 * math.ceil(kernel.registers / 8) * 8))
        waiting += LATENCY_SECONDS * waits * int(threads) / (MULTIPROCESSORS * 256 * blocks)
        loads = max(zip(kernel.loads, turns, strict=True), key=math.prod)[0]
        busiest = max(busiest, (int(threads) * own, loads, kernel.registers))
    moved = geometry.bytes_moved()
    by_latency = min(1.0, moved / BYTES_A_SECOND / waiting)
    planning = library.poolx_time_planning(ctypes.byref(call))
    label = label_of(row)
    return Ceiling(label, max(geometry.size), len(launches), instructions / moved, *busiest[1:], by_latency, planning)


def ceilings(cubin: Path, host_library: Path) -> list[Ceiling]:
    library = ctypes.CDLL(str(host_library))
    library.poolx_list_launches.restype = ctypes.c_char_p
    library.poolx_time_planning.restype = ctypes.c_double
    kernels = kernels_in(cubin)
    return [ceiling_of(row, kernels, library) for row in read_rows(TABLES / "workloads.tsv")]


def table(rows: list[Ceiling]) -> str:
    lines = [
        "Ceilings on the share of an H100's copy bandwidth, from the machine code. None is a measurement.",
        "",
        "| Row | Launches | Instructions a byte | Loads in flight | Registers | By issue | By latency | Planning, µs |",
        "| --- |" + " --: |" * 7,
    ]
    for r in rows:
        cells = [r.label, r.launches, f"{r.instructions_a_byte:.1f}", r.loads_in_flight, r.registers]
        cells += [f"{r.by_issue:.0%}", f"{r.by_latency:.0%}", f"{r.planning:.1f}"]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    met = sum(r.share >= (0.9 if r.largest_window <= 3 else 0.6) for r in rows)
    return "\n".join([*lines, "", f"{met} of {len(rows)} reach 90% with windows of up to 3, or 60% with larger ones."])
