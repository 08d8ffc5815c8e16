"""The frozen data that passes between the engine, its worker and the front ends."""
