"""ONNX nodes and models as cases. Everything here needs the extra `onnx`."""
