"""An ONNX model: its capture as cases, and the profile of their results."""
