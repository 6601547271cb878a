"""Classify MNIST-shaped images with random weights. Usage: inference.py [DEVICE]"""

import sys

import numpy as np

import ferry

rng = np.random.default_rng(0)
weights = [rng.standard_normal(shape, np.float32) / 16 for shape in [(256, 784), (10, 256)]]
images = rng.random((1000, 28, 28), np.float32)

device = sys.argv[1] if sys.argv[1:] else "auto"
network = ferry.MLP(weights, final_activation="softmax", device=device)
digits = network(images).argmax(1)

by_numpy = (np.maximum(images.reshape(-1, 784) @ weights[0].T, 0) @ weights[1].T).argmax(1)
print(network)
print(f"{np.count_nonzero(digits == by_numpy)} of {len(images)} agree with NumPy")
