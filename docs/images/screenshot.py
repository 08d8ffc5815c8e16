"""Drives the console through a real run, and saves the README's picture of it.

python docs/images/screenshot.py [FILE.svg] [kconsole's options]
"""

import asyncio
import html
import re
import sys
from pathlib import Path

from kconsole._app.app import ConsoleApp
from kconsole._cli import run

SIZE = (156, 42)
FEATURED = "ai.onnx.SimplifiedLayerNormalization"


async def settle(app):
    await asyncio.sleep(0.3)
    while not app.controller.idle:
        await asyncio.sleep(0.1)
    await asyncio.sleep(0.3)


async def photograph(args):
    flags = run.command.make_context("kconsole", ["--tuning", "none", *args]).params
    app = ConsoleApp(run.launch_of(flags))
    async with app.run_test(size=SIZE) as pilot:

        async def press(*keys):
            await pilot.press(*keys)
            await settle(app)

        await settle(app)
        await press("r")
        rows = app.store.listing.rows
        place = next((n for n, row in enumerate(rows) if row.case.op == FEATURED), 0)
        await press(*["down"] * place, "t", "right", "enter")
        await press("x", "escape")
        await press("v")
        await pilot.press("m")
        row = rows[place]
        while not app.controller.idle and not (len(row.stream) >= 60 and row.attempts[-1].number > 4):
            await asyncio.sleep(0.1)
        await asyncio.sleep(0.3)
        return app.export_screenshot(title="kconsole", simplify=True)


def portable(svg):
    """Without the web font, which a README may not fetch, and with each character on its own cell."""

    def pin(text):
        style, left, top, length, content = text.groups()
        count = len(html.unescape(content))
        places = " ".join(f"{float(left) + float(length) * n / count:.1f}" for n in range(count))
        return f'<text class="{style}" x="{places}" y="{top}" xml:space="preserve">{content}</text>'

    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "Menlo, Consolas, DejaVu Sans Mono, monospace")
    svg = re.sub(r"<text [^>]*>(&#160;|\s)*</text>", "", svg)
    return re.sub(r'<text class="(\S+)" x="(\S+)" y="(\S+)" textLength="(\S+)"[^>]*>([^<]+)</text>', pin, svg)


def main():
    args = sys.argv[1:]
    path = Path(args.pop(0)) if args and args[0].endswith(".svg") else Path(__file__).with_name("console.svg")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(portable(asyncio.run(photograph(args))), "utf-8")
    print(f"wrote {path}")


if __name__ == "__main__":
    main()
