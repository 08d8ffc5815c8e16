"""What buffers hold before a run, so that a missing write, a stray write or a stray read shows."""

from __future__ import annotations

import numpy as np

from kconsole._api.tensor import Array, Tensor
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
EXTREMES = (0x7BFF7BFF, 0xFBFFFBFF)
"""Huge values of both signs, for the reads that ignore a NaN, as `max` and comparisons do."""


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


def upload(program: Program, buffer: Buffer, array: Array, padding: tuple[int, ...] = (PADDING,)) -> None:
    """Write an input, and repeat the words of `padding` behind it."""
    tensor = buffer.tensor
    write_elements(program, tensor, array, padding[0])
    words = tuple(word_for(word, tensor) for word in padding)
    repeat(program, buffer, layout.whole_words(tensor.nbytes), buffer.nbytes, words)


def repeat(program: Program, buffer: Buffer, start: int, stop: int, words: tuple[int, ...]) -> None:
    """Fill a range of bytes with `words`, over and over."""
    if stop > start:
        count = (stop - start) // 4
        data = np.tile(np.array(words, np.uint32), count // len(words) + 1)[:count]
        program.write(buffer.name, start, data.view(np.uint8).data)


def strays(program: Program, buffer: Buffer, copy: int) -> Array:
    """The flat indices, all past the end of the tensor, of the guard's elements that were written."""
    start = layout.whole_words(buffer.tensor.nbytes)
    size = buffer.tensor.itemsize
    guard = np.frombuffer(program.read(buffer.name, start, buffer.nbytes - start, copy), f"u{size}")
    return np.flatnonzero(guard != element(WORDS[buffer.role], buffer.tensor)) + start // size
