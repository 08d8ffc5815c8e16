"""Styled lines of text, and the widget that shows them."""
