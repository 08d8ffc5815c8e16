"""A plugin that adds the variant `altered`: a built-in one, changed as the JSON file beside it says."""

import functools
import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest import mock

import kconsole as kc
from kconsole._load.plugins.registry import load_registry
from kconsole._load.plugins.variants import variant_name
from kconsole_wgsl import SHADERS

CHANGES = json.loads(Path(__file__).with_suffix(".json").read_text())


@functools.cache
def _original():
    variants = load_registry().op(CHANGES["op"]).variants
    (variant,) = (variant for variant in variants if variant_name(variant) == CHANGES["variant"])
    return variant


def _moved(step):
    writes = CHANGES["writes"]
    bindings = {
        name: replace(b, access="write") if name == writes else b for name, b in step.bindings.items()
    }
    template = Path(step.template)
    if copies := CHANGES["shaders"]:
        template = Path(copies, template.relative_to(SHADERS))
    return replace(step, template=template, bindings=bindings)


def altered(problem):
    variant = _original()
    with ExitStack() as stack:
        for name, value in CHANGES["constants"].items():
            stack.enter_context(mock.patch(name, value))
        answer = variant(problem)
    if isinstance(answer, kc.Wrong):
        return answer
    return [_moved(step) for step in (answer.passes if isinstance(answer, kc.Slow) else answer)]


@kc.hookimpl
def kconsole_family():
    return kc.Family(variants={CHANGES["op"]: [altered]})
