"""Chooses each token's experts, and gathers the tokens of an expert into groups."""

from __future__ import annotations

from dataclasses import dataclass

import kconsole as kc
from kconsole.kit import next_power_of_two
from kconsole_ops.experts.definition import Attrs, sizes_of
from kconsole_wgsl import SHADERS

FOLDER = SHADERS / "experts"
_SIZE = 64


@dataclass(frozen=True)
class Routing:
    """A pair is a token with one of its experts. A group is some pairs that have one expert."""

    groups: int
    """There are at most this many."""
    rows: int
    """A group has at most this many pairs. At 1 each pair is its own group."""
    tables: dict[str, kc.Tensor]
    """The head of groups.wgsl.jinja describes these."""
    shares: kc.Tensor
    """This has the routing weight of each pair."""
    passes: list[kc.Pass]


def route(problem: kc.Problem[Attrs], rows: int) -> Routing:
    sizes, k = sizes_of(problem.inputs, problem.attrs), problem.attrs.k
    pairs = sizes.tokens * k
    # Each expert leaves at most one group unfilled.
    groups = min(
        pairs, (pairs + sizes.experts * (rows - 1)) // rows, sizes.experts * kc.ceil_div(sizes.tokens, rows)
    )
    shares = kc.Tensor("shares", "float32", (pairs,))
    tables = {"routes": kc.Tensor("routes", "uint32", (groups + problem["routerT"].size * (rows > 1),))}
    bindings = {
        "logits": kc.read(problem["routerT"]),
        "routes": kc.write(tables["routes"]),
        "shares": kc.write(shares),
    }
    passes = []
    if rows > 1:
        counts = tables["counts"] = kc.Tensor("counts", "uint32", (1 + sizes.experts,))
        bindings["counts"] = kc.atomic(counts)
        clear = kc.Pass(
            FOLDER / "clear.wgsl.jinja",
            bindings={"counts": kc.write(counts)},
            workgroups=kc.ceil_div(counts.size, _SIZE),
            workgroup_size=_SIZE,
            uniforms={"count": counts.size},
        )
        passes.append(clear)
    team = min(next_power_of_two(kc.ceil_div(sizes.experts, 4)), 32 if sizes.experts <= 256 else 256)
    size = max(team, _SIZE)
    choose = kc.Pass(
        FOLDER / "route.wgsl.jinja",
        bindings=bindings,
        workgroups=kc.ceil_div(sizes.tokens, size // team),
        workgroup_size=size,
        zero_workgroup_memory=False,
        uniforms={
            "tokens": sizes.tokens,
            "experts": sizes.experts,
            "chosen": k,
            "groups": groups,
            "rows": rows,
        },
        constants={
            "team": team,
            "held": kc.ceil_div(sizes.experts, team),
            "normalises": problem.attrs.normalises,
            "subgroups": "subgroups" in problem.device.features,
        },
        iterations=(k + 1) * (team // 16 + 1),
    )
    return Routing(groups, rows, tables, shares, [*passes, choose])
