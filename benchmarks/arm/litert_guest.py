"""Runs under qemu, and marks the second inference of each model that it is given."""

import os
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter

for path in sys.argv[1:]:
    interpreter = Interpreter(model_path=path, num_threads=1)
    interpreter.allocate_tensors()
    for detail in interpreter.get_input_details():
        noise = np.random.default_rng(0).integers(0, 100, detail["shape"])
        interpreter.set_tensor(detail["index"], noise.astype(detail["dtype"]))
    interpreter.invoke()
    os.getppid()
    interpreter.invoke()
    os.getppid()
