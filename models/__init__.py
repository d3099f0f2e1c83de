"""Run ONNX models: manifests, pre-processing and the shipped weights."""

import os

# ONNX Runtime reports usage over the network unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
