"""Keras with its TensorBoard callback, which writes the same tags to `train/` and to `validation/`."""

import argparse

import keras
import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
args = parser.parse_args()

keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(500, 4))
model = keras.Sequential([keras.Input([4]), keras.layers.Dense(1)])
model.compile(keras.optimizers.SGD(args.lr), "mse")
board = keras.callbacks.TensorBoard("logs", histogram_freq=1)
model.fit(x, x @ [1, -2, 3, 0.5], epochs=3, validation_split=0.2, callbacks=[board], verbose=2)
