"""Train models and export them to ONNX."""
