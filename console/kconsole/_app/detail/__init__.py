"""The tabs that describe the selected case. Each is a function from the state to lines."""
