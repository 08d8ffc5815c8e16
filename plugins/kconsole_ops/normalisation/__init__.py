"""Declares the ops that normalise a tensor by its own statistics, and BatchNormalization."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.normalisation import groups, skip
from kconsole_ops.normalisation.batch import BATCH
from kconsole_ops.normalisation.embed import EMBED
from kconsole_ops.normalisation.gated import GATED
from kconsole_ops.normalisation.layer import LAYER
from kconsole_ops.normalisation.local import LRN
from kconsole_ops.normalisation.lp import LP
from kconsole_ops.normalisation.mean_variance import MEAN_VARIANCE
from kconsole_ops.normalisation.rms import RMS, SIMPLIFIED
from kconsole_ops.normalisation.skip_group import SKIP_GROUP


@kc.hookimpl
def kconsole_family() -> kc.Family:
    along_rows = [SIMPLIFIED, RMS, LAYER, *skip.OPS, GATED, EMBED, LP, MEAN_VARIANCE]
    by_channel = [BATCH, *groups.OPS, SKIP_GROUP, LRN]
    return kc.Family(ops=[*along_rows, *by_channel], cases=[CASES / "normalisation"])
