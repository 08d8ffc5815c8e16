"""What runs in a browser, and the plan as it is told there."""

from pathlib import Path

PAGES = Path(__file__).parent
