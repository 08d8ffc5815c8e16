"""Plans the status words through which the workgroups of one pass hand each other results."""

from __future__ import annotations

import kconsole as kc
from kconsole_wgsl import SHADERS

MAX_POLLS = kc.Tunable(
    "MAX_POLLS",
    64,
    range(1, 257),
    (64,),
    "How often a workgroup polls another's status before it computes that itself.",
)


def cleared_status(words: int) -> tuple[kc.Binding, kc.Pass]:
    """Return the binding of so many atomic words, and the pass that sets them to zero."""
    vectors = kc.ceil_div(words, 4)
    status = kc.Tensor("status", "uint32", (4 * vectors,))
    return kc.atomic(status), kc.Pass(
        SHADERS / "_shared/clear_status.wgsl.jinja",
        label="clear",
        bindings={"status": kc.write(status, 4)},
        workgroups=kc.ceil_div(vectors, 256),
        workgroup_size=256,
        uniforms={"count": vectors},
    )
