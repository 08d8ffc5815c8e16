import pytest

from kconsole._load.cases.catalog import load_catalog
from kconsole._model.options import Selection
from kconsole._model.results import Result, Timing
from support.case_files import raw_case, registry_of, write_cases


@pytest.fixture
def swept(tmp_path):
    """Gives the cases of a sweep, whose input has the shape `[$N]`."""

    def load(sweep, name="n$N", **keys):
        raw = raw_case(name, **{"shape": ["$N"], **keys}, sweep=sweep)
        path = write_cases(tmp_path / "bench.json", raw, op="Copy")
        catalog = load_catalog(Selection(paths=(path,)), registry_of())
        assert not catalog.notices
        return catalog.cases

    return load


@pytest.fixture(scope="session")
def measured():
    """Gives results at the speeds in GB/s of each variant. None is no result, and 0 a failure."""

    def timing(speed, noise=0.0):
        return Timing(median_us=1 / speed, noise=noise, samples_us=(), batch=1, copies=1, clock="wall")

    def results(cases, ceiling=None, noise=0.01, **speeds):
        return [
            Result(
                **{key: getattr(case, key) for key in ("id", "op", "name", "preset")},
                status="pass" if line[at] else "fail",
                variant=variant,
                bytes=1e3,
                timing=timing(line[at], noise) if line[at] else None,
                copy=timing(ceiling[at] if ceiling else 100),
            )
            for at, case in enumerate(cases)
            for variant, line in speeds.items()
            if line[at] is not None
        ]

    return results
