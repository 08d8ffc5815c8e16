"""Declares the Fourier transforms, and the windows that go with them."""

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.signal.dft import DFT
from kconsole_ops.signal.stft import STFT
from kconsole_ops.signal.windows import WINDOWS


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[DFT, STFT, *WINDOWS], cases=[CASES / "signal"])
