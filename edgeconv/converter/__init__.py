"""Turns ONNX, TensorFlow and .tflite models into optimized .tflite files."""
