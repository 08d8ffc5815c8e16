import json

import numpy as np
import pytest

from kconsole._cli.main import invoke

GPU = {"name": "Big GPU", "backend": "Vulkan", "type": "DiscreteGPU", "driver": "580", "features": []}


@pytest.fixture
def write_run(tmp_path):
    """Writes a result file with only the keys that every format-1 file has.

    `times` maps a name to microseconds, to (microseconds, the copy's), or to a status.
    """
    rng = np.random.default_rng(5)

    def result(name, time, noise):
        row = {"id": f"my.Op/bench/{name}", "op": "my.Op", "name": name, "preset": "smoke", "variant": "v"}
        row |= {"status": "pass", "reason": None, "tunables": {}, "bytes": 8e6, "gflops": None}
        if isinstance(time, str):
            blank = dict.fromkeys(["time_us", "gbps", "copy_us", "of_copy"])
            return row | blank | {"status": time, "reason": f"because of {name}", "samples_us": []}
        time, copy = time if isinstance(time, tuple) else (time, 8.0)
        spread = rng.normal(0, noise, 15)
        samples = (time * np.exp(spread - np.median(spread))).tolist()
        speed = {"gbps": 8e3 / time, "copy_us": copy, "of_copy": copy and copy / time}
        return row | speed | {"time_us": time, "samples_us": samples}

    def write(stem, times, *, noise=0.003, cache="cold", **device):
        results = [result(name, time, noise) for name, time in times.items()]
        document = {"format": 1, "cache": cache, "profile": None, "device": GPU | device, "results": results}
        path = tmp_path / f"{stem}.json"
        path.write_text(json.dumps(document))
        return path

    return write


@pytest.fixture
def run_compare(capsys):
    def run(*args):
        status = invoke(["compare", *map(str, args)])
        return status, *capsys.readouterr()

    return run
