"""The public surface as data: names, signatures, constants and flags."""

import dataclasses
import importlib
import inspect

import kconsole
import kconsole.testing
from kconsole._cli.main import COMMANDS


def _parameters(function):
    """Each as its name, with `*` before one that is keyword-only and `=` and the default after it."""
    words = []
    for parameter in inspect.signature(function).parameters.values():
        star = {parameter.KEYWORD_ONLY: "*", parameter.VAR_POSITIONAL: "..."}.get(parameter.kind, "")
        default = getattr(parameter.default, "__name__", repr(parameter.default))
        words.append(star + parameter.name + ("" if parameter.default is parameter.empty else f"={default}"))
    return words


def signatures():
    found = {}
    for module in (kconsole, kconsole.testing):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isfunction(value) or (inspect.isclass(value) and inspect.isfunction(value.__init__)):
                found[name] = _parameters(value)
            if inspect.isclass(value) and dataclasses.is_dataclass(value):
                methods = inspect.getmembers(value, inspect.isfunction)
                found |= {f"{name}.{key}": _parameters(method) for key, method in methods if key[0] != "_"}
                properties = inspect.getmembers(value, lambda member: isinstance(member, property))
                found |= {f"{name}.{key}": [] for key, _ in properties}
            found.setdefault(name, [])
    return found


def constants():
    return {
        name: repr(getattr(kconsole, name)) for name in ("DTYPES", "FLOATS", "INTEGERS", "WORKGROUP_SIZE")
    }


def flags():
    modules = {"": "run", **{name: module for name, (module, _) in COMMANDS.items()}}
    commands = {name: importlib.import_module(f"kconsole._cli.{m}").command for name, m in modules.items()}
    return {name: [flag for p in command.params for flag in p.opts] for name, command in commands.items()}
