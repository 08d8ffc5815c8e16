"""Plans the passes of a `Recurrence`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import kconsole as kc
from kconsole.kit import largest_workgroup, next_power_of_two
from kconsole_ops._shared.layouts import AUTO_WORKGROUP_SIZE
from kconsole_ops.linear_attention.recurrence import NORM_EPSILON, Recurrence
from kconsole_wgsl import SHADERS

Form: TypeAlias = Callable[[kc.Problem[Any], Recurrence], kc.Answer]

FOLDER = SHADERS / "linear_attention"
MOST_ROWS = 32
TUNABLES = (
    AUTO_WORKGROUP_SIZE,
    kc.Tunable(
        "ROWS",
        0,
        (0, 4, 8, 16, MOST_ROWS),
        doc="Elements of a column of the state that an invocation holds. 0 lets the selector choose.",
    ),
)


def _raw_gates(problem: kc.Problem[Any], r: Recurrence) -> dict[str, kc.Binding]:
    used = {"decay": r.decays, "beta": r.betas, "aLog": r.gate != "none", "dtBias": r.gate != "none"}
    return {name: kc.read(problem[f"{name}T"]) for name in used if used[name]}


def _gate_fields(problem: kc.Problem[Any], r: Recurrence) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the uniforms and the constants of `gates.wgsl.jinja`."""
    biases = problem["dtBiasT"].size // r.heads if r.gate != "none" else 1
    return (
        {
            "heads": r.heads,
            "decays": r.decays,
            "betas": r.betas,
            "biases": biases,
            "gate_floor": r.gate_floor,
        },
        {"gate": r.gate, "sigmoid_beta": r.sigmoid_beta, "gated": r.decays > 0, "delta": r.betas > 0},
    )


def _scan(problem: kc.Problem[Any], r: Recurrence, gates: Mapping[str, kc.Binding]) -> kc.Pass | kc.Wrong:
    largest = problem.tunables["WORKGROUP_SIZE"] or min(largest_workgroup(problem.device, 32), 256)
    # One token only moves the state. Where its rows are contiguous, small teams read longer pieces of them.
    wanted = problem.tunables["ROWS"] or (MOST_ROWS if r.longest == 1 and not r.by_values else 16)
    team = min(next_power_of_two(kc.ceil_div(r.key_size, wanted)), largest)
    quads = kc.ceil_div(r.key_size, 4 * team)
    if 4 * quads > MOST_ROWS:
        return kc.Wrong(f"a workgroup of {largest} holds keys of at most {largest * MOST_ROWS:,} elements")
    size = problem.tunables["WORKGROUP_SIZE"] or max(
        min(next_power_of_two(team * r.value_size), 128), team, 32
    )
    blocks = kc.ceil_div(r.value_size, size // team)
    width = 1 if r.key_size % 4 else 4
    state_width = width if r.by_values else 1
    bindings = {
        "query": kc.read(problem["queryT"], width),
        "key": kc.read(problem["keyT"], width),
        "value": kc.read(problem["valueT"]),
        "output": kc.write(problem["outputT"]),
        **gates,
    }
    if r.offsets:
        bindings["offsets"] = kc.read(problem["cuSeqlensT"])
    if r.past in problem.inputs:
        bindings["past"] = kc.read(problem[r.past], state_width)
    if r.present in problem.outputs:
        bindings["present"] = kc.write(problem[r.present], state_width)
    uniforms, constants = _gate_fields(problem, r)
    uniforms |= {
        "sequences": r.sequences,
        "tokens": r.tokens,
        "length": r.longest,
        "blocks": blocks,
        "scale": r.factor,
    }
    uniforms |= {"query_heads": r.query_heads, "key_heads": r.key_heads, "group": r.group}
    uniforms |= {"key_size": r.key_size, "value_size": r.value_size, "epsilon": NORM_EPSILON}
    uniforms |= {"window": max(r.window, 1), "slot_size": r.sequences * r.heads * r.key_size * r.value_size}
    constants |= {"team": team, "quads": quads, "subgroups": "subgroups" in problem.device.features}
    constants |= {"by_values": r.by_values, "windowed": r.window > 0, "normalises": r.normalises}
    constants |= {"grouped": r.group > 1, "decay_by_key": r.decays > 1}
    return kc.Pass(
        FOLDER / "recurrent.wgsl.jinja",
        bindings=bindings,
        workgroups=r.sequences * r.heads * blocks,
        workgroup_size=size,
        uniforms=uniforms,
        constants=constants,
        iterations=r.longest * (r.group + 1) * team.bit_length() + r.window + 2,
        zero_workgroup_memory=False,
    )


def recurrent(problem: kc.Problem[Any], r: Recurrence) -> kc.Answer:
    """A few invocations hold each column of the state in registers, and take the tokens in turn."""
    step = _scan(problem, r, _raw_gates(problem, r))
    return step if isinstance(step, kc.Wrong) else [step]


def gates_first(problem: kc.Problem[Any], r: Recurrence) -> kc.Answer:
    """A first pass gathers the gates in one buffer, for devices that cannot bind every port at once."""
    gates = kc.Tensor("gates", "float32", (r.tokens, r.heads, r.decays + bool(r.betas)))
    if not gates.size:
        return recurrent(problem, r)
    if isinstance(step := _scan(problem, r, {"gates": kc.read(gates)}), kc.Wrong):
        return step
    uniforms, constants = _gate_fields(problem, r)
    gather = kc.Pass(
        FOLDER / "gather_gates.wgsl.jinja",
        bindings={**_raw_gates(problem, r), "gathered": kc.write(gates)},
        workgroups=kc.ceil_div(gates.size, 256),
        workgroup_size=256,
        uniforms={**uniforms, "count": gates.size},
        constants=constants,
    )
    return [gather, step]
