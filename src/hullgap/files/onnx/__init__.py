"""Models as ONNX graphs: whole, for `save`, or step by step, for skl2onnx. The arithmetic is in float64."""
