"""Checks that the kernels in a PTX file are written for bandwidth, which needs no GPU.

Usage: check_kernels.py FILE.ptx OUTPUT_OF_PTXAS_V
"""

import re
import subprocess
import sys
from pathlib import Path

WIDE = r"(v4\.[bfsu]32|v2\.[bfsu]64|v8\.[bfsu]16)"
WIDE_LOAD = rf"ld\.global(\.nc)?\.{WIDE}"
WIDE_STORE = rf"st\.global\.{WIDE}"
# ptxas may spill a register or two to fit another block on a multiprocessor.
MOST_SPILLED_BYTES = 8

# The kernels, by name, and what their code must hold.
REQUIRED = [
    (r"walk_kernel<.*, 4, [23], [123]>$", WIDE_LOAD),
    (r"walk_kernel<.*, 4, [23], [123]>$", WIDE_STORE),
    (r"line_kernel<.*, (4|8|16), 1, true>$", WIDE_LOAD),
    (r"sweep_kernel<.*, (4|8|16), true>", WIDE_LOAD),
    (r"gather_kernel<.*reader_axis", WIDE_STORE),
    (r"gather_kernel<.*reader_axis.*, false, [13]>$", WIDE_LOAD),
    (r"elementwise_kernel<.*packed_source", WIDE_LOAD),
    (r"elementwise_kernel<.*packed_source", WIDE_STORE),
    (r"copy_kernel<raw_element<4ul, 4ul>, 4>", WIDE_LOAD),
    (r"copy_kernel<raw_element<4ul, 4ul>, 4>", WIDE_STORE),
]
FORBIDDEN = [
    (r"", r"\b(atom|red)\."),
    (r"(walk|line|follow|sweep|gather|elementwise|copy)_kernel<", r"\.local\b"),
    (r"(walk|line|follow|sweep|gather|elementwise|copy)_kernel<", r"\b(div|rem)\.[su]64"),
]


def kernels_in(path: Path) -> dict[str, str]:
    """The code of each kernel, by the name of its body's type."""
    bodies = path.read_text().split(".entry ")[1:]
    symbols = "\n".join(body.split("(", 1)[0] for body in bodies)
    names = subprocess.run(["c++filt"], input=symbols, capture_output=True, text=True, check=True).stdout
    short = [re.sub(r"\w+::", "", name).split(">(")[0].strip() for name in names.splitlines()]
    return dict(zip(short, bodies, strict=True))


def main() -> int:
    kernels = kernels_in(Path(sys.argv[1]))
    frames = re.findall(r"properties for (\S+)\s+(\d+) bytes stack frame", Path(sys.argv[2]).read_text())
    problems = [
        f"{symbol} has {size} bytes of local memory"
        for symbol, size in frames
        if int(size) > MOST_SPILLED_BYTES and "general_kernel" not in symbol
    ]
    if len(frames) < len(kernels):
        problems.append("ptxas did not report on every kernel")
    for rules, wanted in ((REQUIRED, True), (FORBIDDEN, False)):
        for kernel, code in rules:
            names = [name for name in kernels if re.search(kernel, name)]
            if not names:
                problems.append(f"no kernel matches {kernel}")
            verb = "lacks" if wanted else "has"
            problems += [f"{name} {verb} {code}" for name in names if bool(re.search(code, kernels[name])) != wanted]
    print("\n".join(problems) or f"{len(kernels)} kernels checked")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
