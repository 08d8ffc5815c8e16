"""Ranks three pairs of kernels by the cost model and by the timer. Exits 1 where a GPU's timer disagrees."""

import sys
from pathlib import Path

import click
import numpy as np

from kconsole._features.session import Session
from kconsole._features.trace import ModelCosts, plan_to_trace
from kconsole._load.given import from_arguments
from kconsole._model.options import RunOptions, Selection, Target

FOLDER = Path(__file__).with_name("cost_pairs")
PAIRS = {
    "stride": ("STRIDE", {"coalesced": 1, "strided": 32}),
    "padding": ("PADDING", {"padded": 1, "unpadded": 0}),
    "divergence": ("RUN", {"uniform": 128, "divergent": 1}),
}
"""By kernel file, the tunable that makes the pair, and its two values."""


def measure(kernel, side, adapter):
    """The adapter, and for each of the pair its name, the model's total and its result."""
    x = np.random.default_rng(0).uniform(0.5, 2, (side, side)).astype(np.float32)
    given = from_arguments(None, None, None, {"x": x}, None)
    tunable, values = PAIRS[kernel]
    rows = []
    with Session(
        Selection(paths=(FOLDER / f"{kernel}.wgsl",), given=given), Target(adapter=adapter)
    ) as session:
        [case] = session.cases()
        for name, value in values.items():
            options = session.configure(RunOptions(variant=kernel), {tunable: str(value)}, [case])
            _, plan = plan_to_trace(session.engine.plan(case, options))
            [result] = session.engine.results([case], options)
            if result.status != "pass":
                sys.exit(f"{name}: {result.status}: {result.reason}")
            rows.append((name, session.engine.ask(ModelCosts(case, plan)).total, result))
        return session.engine.adapter(), rows


@click.command()
@click.option("--adapter", help="Part of an adapter's name.")
@click.option("--side", default=2048, help="Of the square float32 matrix. A multiple of 32.")
def main(adapter, side):
    print("| Pair | Model | Timer | Same order |\n|---|---|---|---|")
    agreed = []
    for kernel in PAIRS:
        device, [(good, good_total, first), (bad, bad_total, second)] = measure(kernel, side, adapter)
        model, timer = bad_total / good_total, second.time_us / first.time_us
        clear = abs(timer - 1) > first.timing.noise + second.timing.noise
        agreed.append(clear and (model > 1) == (timer > 1))
        verdict = "yes" if agreed[-1] else "no" if clear else "within the noise"
        print(f"| {bad} over {good} | {model:.2f} | {timer:.2f} | {verdict} |")
    print(f"\nOn {device.label}.")
    if device.software:
        print("It has no sectors or banks, so its times neither confirm the model nor refute it.")
    sys.exit(not (device.software or all(agreed)))


if __name__ == "__main__":
    main()
