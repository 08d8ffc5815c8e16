"""Declares the tunable that GridSample and RoiAlign share."""

import kconsole as kc

CHANNELS = kc.Tunable("CHANNELS", 4, (1, 2, 4, 8, 16), doc="Channels for which an invocation uses its taps.")
