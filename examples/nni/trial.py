"""Fits a line to the feeder's samples. It knows NNI and FrameworkController, and nothing of Polyaxon."""

import json
import os
import socket
import time

import nni

EPOCHS = 10


def main():
    params = nni.get_next_parameter()
    beta = params["optimizer"].get("beta", 0)
    samples = fetch(os.environ["FB_FEEDER_ADDRESSES"].split(",")[0])
    print(f"trial {nni.get_sequence_id()} has {len(samples)} samples and {params}")

    weights, velocity = [0, 0], [0, 0]
    for _ in range(EPOCHS):
        loss, gradient = evaluate(weights, samples)
        nni.report_intermediate_result(loss)
        velocity = [beta * velocity[i] - params["lr"] * gradient[i] for i in range(2)]
        weights = [weights[i] + velocity[i] for i in range(2)]
    nni.report_final_result({"default": evaluate(weights, samples)[0], "slope": weights[0]})


def fetch(address):
    """The barrier says that the feeder's pod exists, not that it listens yet."""
    host, port = address.split(":")
    while True:
        try:
            with socket.create_connection((host, int(port))) as connection:
                return json.load(connection.makefile())
        except ConnectionRefusedError:
            time.sleep(0.1)


def evaluate(weights, samples):
    """The mean squared error, and its gradient."""
    errors = [(x, weights[0] * x + weights[1] - y) for x, y in samples]
    gradient = [2 * sum(x * error for x, error in errors), 2 * sum(error for _, error in errors)]
    return sum(error * error for _, error in errors) / len(samples), [slope / len(samples) for slope in gradient]


if __name__ == "__main__":
    main()
