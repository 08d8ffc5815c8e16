"""Damages WGSL at random, and feeds it to everything that reads a shader."""

import contextlib
import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from kconsole._wgsl import WgslError, parse
from kconsole._worker.simulator.builtin_calls import BUILTIN_FUNCTIONS
from kconsole._worker.simulator.dispatch import simulate
from kconsole._worker.simulator.errors import SimulationError
from support.bare_shaders import plan_of

TOURS = [
    (Path(__file__).parents[1] / name / "tour.wgsl").read_text("utf-8") for name in ("simulator", "wgsl")
]
_TOKEN = re.compile(r"\w+(?:\.\d+)?|\s+|[-+*/%&|^<>=!]+|.")
_ODD = [
    *(
        "0",
        "-1",
        "4294967296",
        "1e39",
        "1e999",
        "0x7FFFFFFFFFFFFFFF",
        "1000000000",
        "65536h",
        "1.5",
        "true",
        "1i",
    ),
    *(
        "array",
        "atomic",
        "ptr",
        "vec4",
        "mat2x2",
        "bool",
        "bitcast",
        "sampler",
        "array<u32>",
        "atomic<u32>",
        "_",
    ),
    *(
        "/*",
        "*/",
        "//",
        "\0",
        "\ud800",
        "\ufeff",
        "é",
        '"',
        "\\",
        "\r",
        "@",
        "<",
        ">",
        "&",
        "*",
        "()",
        "[0]",
        ".xx",
    ),
]


def mutated(seed):
    """Most changes keep the syntax, so that they reach the types."""
    chance = random.Random(seed)
    tokens = _TOKEN.findall(TOURS[chance.random() < 0.2])
    words = [n for n, token in enumerate(tokens) if token[0].isalnum()]
    calls = [n for n in words[:-1] if tokens[n + 1] == "("]
    for _ in range(chance.choice([1, 1, 1, 2, 5])):
        anywhere, word, roll = chance.randrange(len(tokens)), chance.choice(words), chance.random()
        if roll < 0.3:
            tokens[word] = tokens[chance.choice(words)]
        elif roll < 0.5:
            tokens[word] = chance.choice(_ODD)
        elif roll < 0.6:
            tokens[chance.choice(calls)] = chance.choice(sorted(BUILTIN_FUNCTIONS))
        elif roll < 0.7:
            tokens[word] = f"{chance.choice([*sorted(BUILTIN_FUNCTIONS), *_ODD])}({tokens[word]})"
        elif roll < 0.8:
            tokens[anywhere] = chance.choice(["", *_ODD, chance.choice(tokens)])
        elif roll < 0.9:
            stop = anywhere + chance.choice([2, 8, 1000])
            tokens[anywhere:stop] = [""] * len(tokens[anywhere:stop])
        else:
            tokens[anywhere] = "".join(tokens[anywhere : anywhere + chance.randint(1, 6)]) * chance.choice(
                [2, 300]
            )
    return "".join(tokens)


def read(source):
    """Returns the message of a refusal, or None. Any other exception is a fault."""
    try:
        module = parse(source)
        assert module.declarations is not None
        for name in module.entry_points:
            with contextlib.suppress(WgslError):
                module.entry_point(name, {})
    except WgslError as error:
        assert error.line is None or 1 <= error.line <= len(source.splitlines()) + 1
        return str(error)
    arrays = {name: np.zeros(1024, np.uint8) for name in ("out", "table", "params")}
    step = plan_of(TOURS[0], arrays, (2, 1, 1), {"width": 2}).steps[0]
    origins = step.origins[:1] * (len(source.splitlines()) + 1)
    try:
        simulate(replace(step, wgsl=source, origins=origins), arrays, max_steps=2000)
    except SimulationError as error:
        return str(error)
    return None
