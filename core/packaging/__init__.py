"""Turn a classifier, a probe or an encoder into an ONNX graph, and run, time, check and package it."""
