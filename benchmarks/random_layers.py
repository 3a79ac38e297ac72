"""Prints a table of random layers that fit the caches. A seed always gives the same ones."""

import argparse
import math
import random

ELEMENT_BYTES = {"f32": 4, "f16": 2, "bf16": 2, "u8": 1}
LEAST_BYTES = 32 << 10
MOST_BYTES = 16 << 20


def log_uniform(generator: random.Random, low: float, high: float) -> float:
    return math.exp(generator.uniform(math.log(low), math.log(high)))


def layer(generator: random.Random, number: int) -> list[str] | None:
    """None if the draw falls outside the range of sizes."""
    dtype = generator.choice(["f32", "f32", "f32", "f16", "bf16", "u8"])
    op = generator.choice(["max", "avg"] if dtype == "u8" else ["max", "max", "avg", "avg", "max_train", "avg_grad"])
    rank = generator.choice([1, 2, 2, 3])
    channels = round(log_uniform(generator, 1, 1024))
    if channels > 32 and generator.random() < 0.7:
        channels = round(channels / 16) * 16
    batch = generator.choice([1, 1, 1, 2, 4, 8])
    size = generator.randint(2, 7 if rank < 3 else 5)
    stride = generator.randint(1, min(size, 4))
    cells = log_uniform(generator, LEAST_BYTES, MOST_BYTES) / (batch * channels * ELEMENT_BYTES[dtype])
    spatial = [max(size, round(cells ** (1 / rank) * generator.uniform(0.8, 1.25))) for _ in range(rank)]
    if not LEAST_BYTES <= batch * channels * math.prod(spatial) * ELEMENT_BYTES[dtype] <= MOST_BYTES:
        return None
    extents = ["x".join(map(str, values)) for values in (spatial, [size] * rank, [stride] * rank)]
    layout = generator.choice(["last", "first"])
    padding = generator.choice(["valid", "same"])
    return [f"random{number}", op, dtype, layout, str(batch), str(channels), *extents, padding]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=120)
    arguments = parser.parse_args()
    generator = random.Random(arguments.seed)
    print("name\top\tdtype\tlayout\tbatch\tchannels\tspatial\twindow\tstride\tpadding")
    for number in range(arguments.count):
        while (fields := layer(generator, number)) is None:
            pass
        print("\t".join(fields))


if __name__ == "__main__":
    main()
