"""The whole state of the console."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from rich.text import Text

from kconsole._app.state import edits
from kconsole._app.state.following import Following, selectable
from kconsole._app.state.listing import EDITED, Listing
from kconsole._app.state.rows import Row
from kconsole._base.errors import Notice
from kconsole._features.model.profile import Profile, profile_of
from kconsole._features.sweep.charts import Chart, chart_of
from kconsole._load.tunables import resolve
from kconsole._model.adapter import Adapter
from kconsole._model.events import Planned, Setting
from kconsole._model.manifest import OpInfo
from kconsole._model.options import Overrides, RunOptions, Target
from kconsole._model.plan import Choice, Plan
from kconsole._model.results import Result, Status, set_against
from kconsole._run.queue import JobQueue

if TYPE_CHECKING:
    from kconsole._features.compare.comparison import Comparison
    from kconsole._features.compare.runs import RecordedRun

JobKind: TypeAlias = Literal["running", "measuring", "racing", "tuning", "sanitising", "tracing", "modelling"]


@dataclass(frozen=True, eq=False)
class Preview:
    """What the selector says of a case now, whether or not it has run."""

    row: Row
    planned: Planned
    choice: Choice | None = None
    """The variant that the detail shows."""
    shader: Sequence[Text] = ()
    opens_at: int = 0
    """The line of `shader` that is at the top at first."""
    digest: str = ""
    """That of the variant's plan, if it has one."""
    automatic: dict[str, str] = field(default_factory=dict)
    """For each tunable at 0, what that variant made of it, as in `as 256`. It fills while they are shown."""


@dataclass
class Store:
    target: Target
    loaded: bool = False
    devices: Mapping[str, Adapter] = field(default_factory=dict)
    """By name, once they are open."""
    targets: Mapping[str, Target] = field(default_factory=dict)
    """What opens each of them alone."""
    device: str = ""
    """The one that `rows` and the detail are of."""
    ops: Mapping[str, OpInfo] = field(default_factory=dict)
    given: RunOptions = field(default_factory=RunOptions)
    """From the command line and `kconsole.toml`."""
    edits: Overrides = field(default_factory=edits.no_edits)
    saved_edits: Overrides | None = None
    """What was left of `edits` after the last save, because `--set` would hide the file's values."""
    rows: dict[str, Row] = field(default_factory=dict)
    edited: dict[str, Row] = field(default_factory=dict)
    """Those that were made in the console. They outlast a reload."""
    has_model: bool = False
    """Whether some case stands for nodes of a model."""
    listing: Listing = field(default_factory=Listing)
    preview: Preview | None = None
    queue: JobQueue[tuple[JobKind, Row]] = field(default_factory=JobQueue)
    activity: str = "loading the cases"
    """A `JobKind`, or words such as `starting the device`. Empty while nothing goes on."""
    counts: Counter[Status] = field(default_factory=Counter)
    """Of the results, as a headless run counts them."""
    recorded: int = 0
    """How many results have arrived."""
    picks: int = 0
    """How often a variant was picked, or came to be followed for its saved shader."""
    reran: bool = False
    """Whether some case has an earlier run to be compared with."""
    tab: str = ""
    """The detail's."""
    showing_tunables: bool = False
    ceiling: Result | None = None
    """The latest result beside the largest copy."""
    notices: dict[Notice, bool] = field(default_factory=dict)
    """Each, and whether the user has seen it."""
    watching: bool = False
    saved_files: frozenset[Path] = frozenset()
    """Those of the last save that watch mode saw."""
    baseline: RecordedRun | None = None
    comparison: Comparison | None = None
    epoch: int = 0
    """Rises with each change that may alter any case's plan."""
    _known: dict[str, Row] = field(default_factory=dict)
    """Also the rows that are gone for now, as while their plugin has a syntax error."""
    _following: defaultdict[str, Following] = field(default_factory=lambda: defaultdict(Following))
    """By op."""

    @property
    def adapter(self) -> Adapter | None:
        return self.devices.get(self.device)

    @property
    def options(self) -> RunOptions:
        return replace(self.given, overrides=(*self.given.overrides, self.edits))

    @property
    def unsaved(self) -> list[str]:
        """What quitting would lose, in words."""
        return edits.describe(self.edits) if self.edits != self.saved_edits else []

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows.values() if row.fails_anywhere]

    def results(self, device: str | None = None) -> list[Result]:
        """The latest of each case that has run on that device, or on the one that is shown."""
        rows = self.rows if device in (None, self.device) else self._on(device, self.rows)
        return [result for row in rows.values() for result in row.results.values()]

    def _on(self, device: str | None, rows: Mapping[str, Row]) -> dict[str, Row]:
        place = list(self.devices).index(device or "")
        return {id: row.everywhere[place] for id, row in rows.items()}

    def following(self, row: Row) -> Following:
        return self._following[row.case.op]

    def has_rivals(self, op: str) -> bool:
        """Whether a row of the op may show another variant than the selector's choice, though both pass."""
        following, count = self._following[op], len(self.ops[op].variants)
        return (
            bool(following.picked)
            or 0 < len(following.own) < count
            or (count > 1 and bool(following.own and following.edited))
        )

    def shown(self, row: Row, planned: Planned | None = None) -> str | None:
        """The variant that the detail shows."""
        following, planned = self.following(row), planned or self.planned(row)
        if following.picked and (not planned or following.picked in (*row.results, *selectable(planned))):
            return following.picked
        if row.result:
            return row.result.variant
        return min(planned.chosen if planned else (), key=following.rank, default=None)

    def pick(self, row: Row, variant: str | None) -> None:
        """For every case of the op."""
        if self.following(row).picked == variant:
            return
        self.following(row).picked = variant
        for other in (peer for each in self.rows.values() for peer in each.everywhere):
            if other.result and other.case.op == row.case.op:
                other.follow(self.following(row))
        self.listing.stale = True
        self.picks += 1

    def planned(self, row: Row) -> Planned | None:
        return self.preview.planned if self.preview and self.preview.row is row else None

    def settings(self, row: Row) -> dict[str, Setting]:
        """The tunables that the next run of `row` will have."""
        planned = self.planned(row)
        tuned = {n: s.value for n, s in planned.tunables.items() if s.source == "tuning"} if planned else {}
        return resolve(self.ops[row.case.op], row.case, self.options.overrides, tuned)

    def automatic(self, row: Row, tunable: str) -> str:
        return self.preview.automatic.get(tunable, "") if self.preview and self.preview.row is row else ""

    def overridden(self, row: Row) -> bool:
        names = [tunable.name for tunable in self.ops[row.case.op].tunables]
        return any(edits.reaches(layer, row.case, names) for layer in (*self.given.overrides, self.edits))

    def fill(self, ops: Mapping[str, OpInfo], rows: Iterable[Row]) -> None:
        """Take newly read cases. One that was here before keeps its history."""
        self.rows = {row.case.id: self._merged(row) for row in rows}
        self.rows |= {id: row for id, row in self.edited.items() if row.case.op in ops}
        self.counts = Counter(result.status for device in self.devices for result in self.results(device))
        for name, op in ops.items():
            self._following[name].own = op.own_variants
        self.ops, self.loaded = ops, True
        self.has_model = any(row.case.nodes for row in self.rows.values())
        self.listing.fill(self.rows.values(), set(self.edited.values()))
        self.epoch += 1

    def _merged(self, row: Row) -> Row:
        kept = self._known.setdefault(row.case.id, row)
        judged = [peer for peer in kept.everywhere if peer.result] if kept is not row else []
        if judged and repr(kept.case.raw) != repr(row.case.raw):  # The verdicts were on another case.
            for peer in kept.everywhere:
                peer.forget()
        kept.take_case(row)
        kept.spread(self.devices, self.device)
        return kept

    def add_edited(self, new: Sequence[Row]) -> list[Row]:
        """List the rows and select the first. A sweep replaces an earlier one of the same shapes."""
        sweeps = {row.case.sweep.sweep for row in new if row.case.sweep}
        gone = {id for id, row in self.rows.items() if row.case.sweep and row.case.sweep.sweep in sweeps}
        gone |= {row.case.id for row in new}
        rows = [self._merged(row) for row in new]
        self.edited = {id: row for id, row in self.edited.items() if id not in gone}
        self.edited |= {row.case.id: row for row in rows}
        self.fill(self.ops, [row for id, row in self.rows.items() if id not in gone])
        self.listing.show(EDITED, rows[0])
        return rows

    def chart(self, row: Row) -> Chart | None:
        """That of the sweep which the case is part of."""
        kin = [other for other in self.rows.values() if other.case.sweep] if row.case.sweep else []
        results = (result for other in kin for result in other.results.values())
        return chart_of(row.case, (other.case for other in kin), results)

    def profile(self) -> Profile | None:
        """The sum is that of the selector's choices, and each variant of the user's own is set against it."""
        rows, results = [row for row in self.rows.values() if row.case.nodes], []
        for row in (row for row in rows if row.results):
            chosen = row.results.get(row.choice) or next(iter(row.results.values()))
            own = (row.results[name] for name in self.following(row).own if name in row.results)
            results += [chosen, *(set_against(result, chosen) for result in own if result is not chosen)]
        return profile_of((row.case for row in rows), results)

    def record(
        self, row: Row, result: Result, plan: Plan | None, *, joins: bool, keeps: Collection[str] = ()
    ) -> None:
        """A new attempt drops the results of all variants but those in `keeps`."""
        listed = self.rows.get(row.case.id) in row.everywhere  # A save may have removed it.
        counted, adapter = self.counts if listed else Counter(), self.devices.get(row.device)
        counted.subtract(old.status for old in row.results.values())
        if not joins:
            row.keep_only(keeps)
        row.finish(result, plan, adapter.label if adapter else "", joins=joins)
        row.follow(self.following(row))
        row.compare_peers()
        counted.update(new.status for new in row.results.values())
        self.recorded += 1
        self.reran |= len(row.attempts) > 1
        self.listing.stale = True
        largest = (result.bytes or 0) >= ((self.ceiling and self.ceiling.bytes) or 0)
        if result.copy and largest and row.device == self.device:
            self.ceiling = result

    def use(self, devices: Mapping[str, Adapter], target: Target) -> None:
        """Start on these devices. Verdicts from others remain only in the cases' histories."""
        self.devices, self.device = devices, next(iter(devices))
        for row in self._known.values():
            row.forget()
            row.peers = ()
            row.spread(devices, self.device)
        self.target, self.ceiling, self.comparison = target, None, None
        self.listing.sort = None if any(devices) else self.listing.sort  # Its column may be gone.
        self.notices = {notice: seen for notice, seen in self.notices.items() if notice.kind != "adapter"}
        self.counts.clear()
        self.listing.stale = True
        self.epoch += 1

    def show_device(self, device: str) -> None:
        """Have the detail, and the jobs for one case, be of another of the devices."""
        listing, place = self.listing, list(self.devices).index(device)
        self.rows, self.edited, self._known = (
            self._on(device, rows) for rows in (self.rows, self.edited, self._known)
        )
        self.device, self.comparison = device, None
        self.ceiling = max((r for r in self.results() if r.copy), key=lambda r: r.bytes or 0, default=None)
        listing.rows = [row.everywhere[place] for row in listing.rows]
        listing.fill(self.rows.values(), set(self.edited.values()))
        self.epoch += 1

    def change_edits(self, layer: Overrides) -> None:
        self.edits = layer
        self.epoch += 1

    def renew_notices(self, notices: Iterable[Notice]) -> None:
        """After the files were read again, only what is still wrong is left."""
        kept = [notice for notice in self.notices if notice.kind == "adapter"]
        self.notices = {notice: self.notices.get(notice, False) for notice in (*kept, *notices)}

    def note(self, *notices: Notice) -> None:
        for notice in notices:
            self.notices.setdefault(notice, False)
