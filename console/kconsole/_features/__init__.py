"""What is built on the engine: one feature in each module or package."""
