"""Trains a line for 2 epochs of 6 steps."""

import keras
import numpy as np

inputs = np.random.default_rng(0).normal(size=(60, 4))
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
logger = keras.callbacks.CSVLogger("log.csv")
model.fit(inputs, inputs.sum(1), batch_size=8, epochs=2, validation_split=0.2, callbacks=[logger])
print("Test loss:", model.evaluate(inputs, inputs.sum(1), batch_size=8))
