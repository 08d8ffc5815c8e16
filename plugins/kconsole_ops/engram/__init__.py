"""Declares the two ops of an Engram memory: the hashes of n-grams, and the gate on what they look up."""

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.engram.gate import GATE
from kconsole_ops.engram.hashing import HASHING


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[GATE, HASHING], cases=[CASES / "engram"])
