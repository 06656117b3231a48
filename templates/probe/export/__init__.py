"""Exports a policy to ONNX while it plays, and tries the result."""
