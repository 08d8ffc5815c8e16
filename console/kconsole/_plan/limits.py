"""The two ways in which a variant's passes can be refused."""

from __future__ import annotations

from kconsole._api.problem import Device


class PastLimit(Exception):
    """The passes ask more than the device has. The variant is wrong here."""


class BadPass(Exception):
    """The passes break the API's contract."""


def within(device: Device, limit: str, needed: int, what: str) -> None:
    """Raise `PastLimit` unless `needed` is allowed. `what` has a `{}` for it."""
    if needed > device.limits[limit]:
        raise PastLimit(f"{what.replace('{}', f'{needed:,}')}, past {limit} ({device.limits[limit]:,})")
