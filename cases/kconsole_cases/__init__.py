"""The bundled cases: `<family>/<op>/test.json` and `bench.json`."""

from pathlib import Path

CASES = Path(__file__).parent
