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

# More would leave a multiprocessor too few threads to keep the memory busy.
MOST_REGISTERS = 168

# A tile's numbers are its size, stride, channels, row packet and padding.
CHANNEL_TILES = r"tile_kernel<tile_shape<.*>, \d, \d, 4, 1, 0>"
ROW_TILES = r"tile_kernel<tile_shape<.*>, \d, \d, [13], (4|8|16), \d>"
FORWARD = r"(?!.*(spread|scatter)_fold)"

# The kernels, by name, and what their code must hold.
REQUIRED = [
    (CHANNEL_TILES, WIDE_LOAD),
    (FORWARD + ROW_TILES, WIDE_LOAD),
    (r"(?!.*winner_fold)" + CHANNEL_TILES, WIDE_STORE),
    (ROW_TILES + r", (spread|scatter)_fold", WIDE_STORE),
    (r"tile_kernel<.*extreme_fold<float16<bfloat16_format>, true>, \d, \d, 8, 1, 0>", r"max\.NaN\.bf16x2"),
    (r"reduce_kernel<4,", WIDE_LOAD),
    (r"reduce_kernel<1, (extreme|reducer)_fold", WIDE_LOAD),
    (r"direct_kernel<4,", WIDE_STORE),
    (r"map_kernel<map_source<plus_fn", WIDE_LOAD),
    (r"map_kernel<map_source<plus_fn", WIDE_STORE),
    (r"copy_kernel<raw_element<4ul, 4ul>, 4>", WIDE_LOAD),
    (r"copy_kernel<raw_element<4ul, 4ul>, 4>", WIDE_STORE),
]
FORBIDDEN = [
    (r".", r"\s(atom|red)\."),
    (r"(tile|map|copy)_kernel<", r"\.local\b"),
    (r"(tile|map|copy)_kernel<", r"\b(div|rem)\.[su]64"),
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
    report = r"properties for (\S+)\s+(\d+) bytes stack frame.*\s.*Used (\d+) registers"
    frames = re.findall(report, Path(sys.argv[2]).read_text())
    problems = [
        f"{symbol} has {size} bytes of local memory and {registers} registers"
        for symbol, size, registers in frames
        if (int(size) > MOST_SPILLED_BYTES or int(registers) > MOST_REGISTERS) and "general_kernel" not in symbol
    ]
    if len(frames) < len(kernels):
        problems.append("ptxas did not report on every kernel")
    for rules, wanted in ((REQUIRED, True), (FORBIDDEN, False)):
        for kernel, code in rules:
            names = [name for name in kernels if re.match(kernel, name.removeprefix("void ").split("<", 1)[1])]
            if not names:
                problems.append(f"no kernel matches {kernel}")
            verb = "lacks" if wanted else "has"
            problems += [f"{name} {verb} {code}" for name in names if bool(re.search(code, kernels[name])) != wanted]
    print("\n".join(problems) or f"{len(kernels)} kernels checked")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
