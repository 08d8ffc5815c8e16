"""The Textual console.

`state` is what it knows, `work` is what it does, and the rest draws: `paint` holds what the screen regions
(`header`, `cases`, `detail`, `dialogs`) share.
"""
