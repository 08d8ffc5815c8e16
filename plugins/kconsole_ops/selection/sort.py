"""Plans the one sort, which is stable, and drops all but the first k of a row as early as it can."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import kconsole as kc
from kconsole.kit import AxisSplit, next_power_of_two, previous_power_of_two
from kconsole_ops.selection.common import launch, words

KEY_BITS = {"float16": 19, "int16": 16, "int8": 8, "uint8": 8}
"""So many leading bits tell two keys apart. A float16 has the key of its float32 value."""
ENTRY_BYTES = 8


@dataclass(frozen=True)
class Stage:
    """A stage cuts each row's `count` entries into runs of `span`, and keeps at most k of each run."""

    template: str
    count: int
    span: int
    invocations: int
    iterations: int
    constants: Mapping[str, int]
    uniforms: Mapping[str, int]


@dataclass(frozen=True)
class Sort:
    """This finds the indices of the first k elements of each row of x, in order."""

    problem: kc.Problem[Any]
    x: kc.Binding
    shape: AxisSplit
    k: int
    descending: bool = False
    slices: bool = False
    """If true, the slices along the axis are ordered as wholes, lexicographically, so there is one row."""

    @property
    def rows(self) -> int:
        return 1 if self.slices else self.shape.outer * self.shape.inner

    def kept(self, count: int, span: int) -> int:
        """Return how many entries of a row a stage leaves."""
        return count // span * min(span, self.k) + min(count % span, self.k)

    def insertion(self) -> Stage:
        """Give each row to one invocation."""
        length = self.shape.length
        return Stage(
            "insertion", length, length, self.rows, length, {"places": next_power_of_two(self.k)}, {}
        )

    def radix_select(self, count: int, loads: int) -> Stage:
        """Keep k of each tile, in no order. k must not pass the tile, unless the row fits in one."""
        size = self.problem.tunables["WORKGROUP_SIZE"]
        loads = min(loads, next_power_of_two(kc.ceil_div(count, size)))
        digit_bits, index_bits = size.bit_length() - 1, self.shape.length.bit_length()
        key_digits = kc.ceil_div(KEY_BITS.get(self.x.tensor.dtype, 32), digit_bits)
        digits = key_digits + kc.ceil_div(index_bits, digit_bits)
        uniforms = {"key_digits": key_digits, "digits": digits, "index_shift": 32 - index_bits}
        invocations = self.rows * kc.ceil_div(count, size * loads) * size
        return Stage("radix_select", count, size * loads, invocations, digits, {"loads": loads}, uniforms)

    def merge_sort(self, count: int) -> Iterator[Stage]:
        """Sort runs in workgroup memory, and merge them in pairs until a row has one."""
        size, loads = self.problem.tunables["WORKGROUP_SIZE"], self.problem.tunables["LOADS"]
        room = self.problem.device.limits["maxComputeWorkgroupStorageSize"] // ENTRY_BYTES
        span = min(next_power_of_two(count), size * loads, previous_power_of_two(room))
        tile, levels = max(span, 2 * size), span.bit_length() - 1
        workgroups = kc.ceil_div(self.rows * kc.ceil_div(count, span) * span, tile)
        turns = (levels * (levels + 1) // 2 + 4) * (tile // size + 1)
        yield Stage("bitonic", count, span, workgroups * size, turns, {"tile": tile}, {})
        while count > span:
            count, span = self.kept(count, span), 2 * min(span, self.k)
            shares = kc.ceil_div(min(span, self.k), loads)
            invocations = self.rows * kc.ceil_div(count, span) * shares
            uniforms = {"share": loads, "shares": shares}
            yield Stage("merge", count, span, invocations, span.bit_length() + loads, {}, uniforms)

    def passes(
        self, stages: Sequence[Stage], results: Mapping[str, kc.Binding], scratch: str
    ) -> list[kc.Pass]:
        """Chain the stages. `results` has `indices`, and can have `values`. `scratch` prefixes names."""
        elements = self.shape.outer * self.shape.inner if self.slices else 1
        # No stage leaves more than the one before, so the first two give the sizes of the two halves.
        halves = [
            {part: words(f"{scratch}_{part}{n}", self.rows * stage.count) for part in ("keys", "indices")}
            for n, stage in enumerate(stages[1:3])
        ]
        passes = []
        for n, stage in enumerate(stages):
            last = n == len(stages) - 1
            bindings = {"x": self.x} if n == 0 or last or elements > 1 else {}
            if n:
                bindings |= {f"{part}_in": kc.read(half) for part, half in halves[(n - 1) % 2].items()}
            if last:
                bindings |= results
            else:
                bindings |= {f"{part}_out": kc.write(half) for part, half in halves[n % 2].items()}
            uniforms = {
                "length": self.shape.length,
                "inner": self.shape.inner,
                "slice": elements,
                "rows": self.rows,
                "k": self.k,
                "flip": 0xFFFFFFFF * self.descending,
                "count": stage.count,
                "span": stage.span,
                "runs": kc.ceil_div(stage.count, stage.span),
                "kept": self.kept(stage.count, stage.span),
                **stage.uniforms,
            }
            constants: dict[str, Any] = {"slices": elements > 1, **stage.constants}
            one = launch(self.problem, stage.template, bindings, stage.invocations, uniforms, **constants)
            passes.append(replace(one, iterations=stage.iterations * elements))
        return passes

    def into(self, indices: kc.Tensor, values: kc.Tensor | None = None) -> list[kc.Pass]:
        """Return the passes of the merge sort."""
        results = {"indices": kc.write(indices)} | ({"values": kc.write(values)} if values else {})
        return self.passes(list(self.merge_sort(self.shape.length)), results, indices.name)
