"""What buffers hold before a run, so that a missing write, a stray write or a stray read shows."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from kconsole._api.tensor import Array, Tensor, stored_dtype
from kconsole._model.plan import Buffer
from kconsole._worker.check import layout
from kconsole._worker.device.interface import Program

# Each is a NaN as one float32 and as two float16. They differ, so that copying one over another shows.
OUTPUT = 0x7FDA7FDA
SCRATCH = 0x7FCB7FCB
PADDING = 0x7FE97FE9
WORDS = {"input": PADDING, "table": PADDING, "output": OUTPUT, "scratch": SCRATCH}

FINITE = 0x5EAD5EAD
"""Replaces OUTPUT under each element for which OUTPUT would be a right answer."""

Filling: TypeAlias = Literal["zeros", "lowest", "highest"]
"""What later runs start from, for the reads that a poison passes through unseen, as `max` ignores a NaN."""


def word_of(filling: Filling, tensor: Tensor) -> int:
    """The word that fills a tensor so. An int64 gets the high word of its extreme twice."""
    dtype = np.dtype(stored_dtype(tensor))
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    value = {"zeros": 0, "lowest": limits.min, "highest": limits.max}[filling]
    return int(np.full(4, value, dtype).view("<u4")[-1])


def word_for(word: int, tensor: Tensor) -> int:
    """The word in which all the elements of a tensor are alike: a packed one repeats the low byte."""
    return (word & 0xFF) * 0x01010101 if tensor.itemsize == 1 else word


def element(word: int, tensor: Tensor) -> Array:
    """The bits of one element of a tensor that is filled with `word`."""
    return np.array([word, word], "<u4").view(f"<u{tensor.itemsize}")[:1]


def would_pass(want: Array, tensor: Tensor) -> Array:
    """Where OUTPUT could be taken for the expected element. `want` is in the device's dtype."""
    return np.isnan(want) if want.dtype.kind == "f" else np.equal(layout.bits(want), element(OUTPUT, tensor))


def under(want: Array, tensor: Tensor) -> Array:
    """The bits that lie under each expected element until the kernel writes it."""
    return np.where(would_pass(want, tensor), element(FINITE, tensor), element(OUTPUT, tensor))


def fill(program: Program, tensor: Tensor, word: int) -> None:
    program.fill(tensor.name, word_for(word, tensor))


def poison_output(program: Program, tensor: Tensor, want: Array, ambiguous: bool) -> None:
    """Poison an output and its guard. `ambiguous`: `would_pass` holds somewhere."""
    fill(program, tensor, OUTPUT)
    if ambiguous:
        for start, stop in layout.chunks(tensor):
            words = under(layout.stored(want, tensor, start, stop), tensor)
            layout.write(program, tensor, start, words, word_for(OUTPUT, tensor))


def write_elements(program: Program, tensor: Tensor, array: Array, spare: int) -> None:
    for start, stop in layout.chunks(tensor):
        layout.write(
            program, tensor, start, layout.stored(array, tensor, start, stop), word_for(spare, tensor)
        )


def fill_elements(program: Program, buffer: Buffer, filling: Filling) -> None:
    """Fill an output or scratch, and poison its guard."""
    program.fill(buffer.name, word_of(filling, buffer.tensor))
    _fill_guard(program, buffer, word_for(WORDS[buffer.role], buffer.tensor))


def pad(program: Program, buffer: Buffer, array: Array, word: int) -> None:
    """Put `word` behind the elements of an input, from the spare bytes of its last word on."""
    tensor = buffer.tensor
    if tensor.nbytes % 4:
        start = tensor.nbytes // 4 * 4 // tensor.itemsize
        layout.write(program, tensor, start, layout.stored(array, tensor, start, tensor.size), word)
    _fill_guard(program, buffer, word)


def _fill_guard(program: Program, buffer: Buffer, word: int) -> None:
    start = layout.whole_words(buffer.tensor.nbytes)
    program.write(buffer.name, start, np.full((buffer.nbytes - start) // 4, word, "<u4").tobytes())


def strays(program: Program, buffer: Buffer, copy: int) -> Array:
    """The flat indices, all past the end of the tensor, of the guard's elements that were written."""
    start = layout.whole_words(buffer.tensor.nbytes)
    size = buffer.tensor.itemsize
    guard = np.frombuffer(program.read(buffer.name, start, buffer.nbytes - start, copy), f"u{size}")
    return np.flatnonzero(guard != element(WORDS[buffer.role], buffer.tensor)) + start // size
