"""Factors the length of a transform into radices."""

from __future__ import annotations

import math

PRIMES = (13, 11, 7, 5, 3, 2)
"""The shader has a butterfly for each of these, and for 4."""


def prime_factors(points: int) -> list[int] | None:
    """Return them from the largest down, or None where one has no butterfly."""
    factors = []
    for prime in PRIMES:
        while points % prime == 0:
            factors.append(prime)
            points //= prime
    return factors if points == 1 else None


def small_radices(points: int) -> list[int]:
    """Return the butterflies of a transform in workgroup memory."""
    factors = prime_factors(points) or []
    fours, twos = divmod(factors.count(2), 2)
    return [prime for prime in factors if prime != 2] + [4] * fours + [2] * twos


def pass_radices(points: int, tile: int) -> list[int]:
    """Return the radix of each pass. Where there are several, eight butterflies of each fit in the tile."""
    if points <= tile:
        return [points]
    radices = [points]
    while max(radices) > max(tile // 8, PRIMES[0]):
        radices = [1] * (len(radices) + 1)
        for prime in prime_factors(points) or [1]:
            radices[radices.index(min(radices))] *= prime
    return radices


def padded_length(least: int) -> int:
    """Return the shortest length from `least` on that is a power of two times 1, 3, 5 or 7."""
    return min(odd << (math.ceil(least / odd) - 1).bit_length() for odd in (1, 3, 5, 7))
