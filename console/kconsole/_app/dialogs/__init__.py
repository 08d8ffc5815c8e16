"""Panels that float over the main screen. They ask and show; the controller acts.

They are not screens of their own, because a screen that shows another through it takes too long to paint.
"""
