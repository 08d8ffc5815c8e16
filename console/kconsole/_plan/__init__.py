"""Selects a variant, and renders its passes into a plan. It needs no device, only the description of one."""
