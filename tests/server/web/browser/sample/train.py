"""One hidden layer that tells points of the plane apart. Replicas average their weights after each epoch."""

import json
import math
import os
import random
import socket
import struct
import time
import zlib
from pathlib import Path

from polyaxon import tracking

RANK, WORLD_SIZE = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
OUTPUTS = Path(tracking.get_outputs_path())
CHECKPOINT = OUTPUTS / "checkpoints/last.json"
PARAMS = {"momentum": 0.9, "batch_size": 16, "pause": 0, **tracking.get_params()}


def main():
    generator = random.Random(RANK)
    train, validation = make_points(1, 160 * WORLD_SIZE)[RANK::WORLD_SIZE], make_points(2, 80)
    peers = connect()
    log("32", f"rank {RANK} of {WORLD_SIZE} holds {len(train)} points of \033[1m{PARAMS['dataset']}\033[0m")
    if len(train) % PARAMS["batch_size"]:
        log("33", "the last batch is short", "WARN")
    done, weights = json.loads(CHECKPOINT.read_text()) if CHECKPOINT.exists() else (0, initial_weights())
    if done:
        log("36", f"going on from the checkpoint of epoch {done}")
    velocity, history = [0.0] * len(weights), ["epoch,loss,val_loss,val_accuracy"]
    for epoch in range(done + 1, PARAMS["epochs"] + 1):
        generator.shuffle(train)
        batches = [train[at : at + PARAMS["batch_size"]] for at in range(0, len(train), PARAMS["batch_size"])]
        loss = 0
        for number, batch in enumerate(batches, 1):
            batch_loss, _, gradient = evaluate(weights, batch)
            velocity = [PARAMS["momentum"] * v - PARAMS["lr"] * g for v, g in zip(velocity, gradient, strict=True)]
            weights = [weight + v for weight, v in zip(weights, velocity, strict=True)]
            loss += batch_loss / len(batches)
            bar = "█" * (20 * number // len(batches))
            print(f"\repoch {epoch:3} |{bar:20}| {number}/{len(batches)} loss={batch_loss:.4f}", end="", flush=True)
            time.sleep(PARAMS["pause"] / len(batches))
        print()
        fail_if_told(epoch)
        weights = average(weights, peers)
        if RANK == 0:
            val_loss, accuracy, _ = evaluate(weights, validation)
            metrics = {"loss": loss, "val_loss": val_loss, "accuracy": accuracy, "grad_norm": math.hypot(*gradient)}
            tracking.log_metrics(step=epoch, **metrics)
            history.append(f"{epoch},{loss:.4f},{val_loss:.4f},{accuracy:.4f}")
            if epoch % 5 == 0:
                log("32", f"epoch {epoch}: val_loss {val_loss:.4f}, accuracy \033[1;32m{accuracy:.1%}\033[0m")
                save(CHECKPOINT, json.dumps([epoch, weights]).encode())
    if RANK == 0:
        save(OUTPUTS / "model.bin", struct.pack(f"{len(weights)}f", *weights))
        save(OUTPUTS / "config.json", json.dumps(PARAMS, indent=2).encode())
        save(OUTPUTS / "reports/history.csv", "\n".join(history).encode())
        save(OUTPUTS / "reports/summary.txt", f"{len(weights)} weights, {PARAMS['epochs']} epochs\n".encode())
        if WORLD_SIZE > 1:
            save(OUTPUTS / "reports/plots/boundary.png", picture(weights))
        log("32", "saved the model")


def log(colour, text, level="INFO"):
    print(f"\033[{colour}m{level}\033[0m {text}", flush=True)


def fail_if_told(epoch):
    """With `fail_at`, the last replica fails there in the first attempt. With `stop_at`, it waits to be stopped."""
    if epoch == PARAMS.get("fail_at") and RANK == WORLD_SIZE - 1 and os.environ["POLYAXON_ATTEMPT"] == "1":
        Path(f"data/shard-{RANK}-part-2.csv").read_text()
    if epoch == PARAMS.get("stop_at") and not (OUTPUTS / "waited").exists():
        (OUTPUTS / "waited").touch()
        log("33", "waiting for more data", "WARN")
        time.sleep(600)


def make_points(seed, count):
    generator, points = random.Random(seed), []
    for _ in range(count):
        label, along = generator.random() < 0.5, generator.random()
        if PARAMS["dataset"] == "spirals":
            radius, angle = 0.3 + 1.7 * along, 5 * along + math.pi * label
        else:
            radius, angle = 0.8 + 0.7 * label, 2 * math.pi * along
        x, y = (radius * turn(angle) + generator.gauss(0, 0.19) for turn in (math.cos, math.sin))
        points.append((x, y, label))
    return points


def initial_weights():
    """Four for each hidden unit: two inputs, a bias and its output."""
    generator = random.Random(0)
    return [generator.gauss(0, scale) for _ in range(PARAMS["hidden"]) for scale in (1, 1, 1, 0.1)]


def predict(weights, x, y):
    hidden = [math.tanh(weights[at] * x + weights[at + 1] * y + weights[at + 2]) for at in range(0, len(weights), 4)]
    return (1 + math.tanh(sum(map(float.__mul__, hidden, weights[3::4])) / 2)) / 2, hidden


def evaluate(weights, points):
    """The mean loss, the accuracy and the gradient."""
    loss, correct, gradient = 0, 0, [0.0] * len(weights)
    for x, y, label in points:
        probability, hidden = predict(weights, x, y)
        loss -= math.log(max(probability if label else 1 - probability, 1e-12))
        correct += (probability > 0.5) == label
        error = (probability - label) / len(points)
        for at, value in zip(range(0, len(weights), 4), hidden, strict=True):
            slope = error * weights[at + 3] * (1 - value * value)
            gradient[at] += slope * x
            gradient[at + 1] += slope * y
            gradient[at + 2] += slope
            gradient[at + 3] += error * value
    return loss / len(points), correct / len(points), gradient


def connect():
    if WORLD_SIZE == 1:
        return []
    master = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    if RANK == 0:
        with socket.create_server(master) as server:
            return [server.accept()[0].makefile("rw") for _ in range(WORLD_SIZE - 1)]
    while True:
        try:
            return [socket.create_connection(master).makefile("rw")]
        except OSError:  # it is still starting
            time.sleep(0.1)


def average(weights, peers):
    if RANK > 0:
        print(json.dumps(weights), file=peers[0], flush=True)
        return receive(peers[0])
    means = [sum(column) / WORLD_SIZE for column in zip(weights, *map(receive, peers), strict=True)]
    for peer in peers:
        print(json.dumps(means), file=peer, flush=True)
    return means


def receive(peer):
    if not (line := peer.readline()):
        time.sleep(600)  # as a real collective does, it hangs on a dead peer
    return json.loads(line)


def picture(weights, size=128):
    """The decision boundary, as a PNG."""
    axis, rows = [5 * at / size - 2.5 for at in range(size)], bytearray()
    for y in axis:
        rows.append(0)
        for x in axis:
            share = predict(weights, x, y)[0]
            rows += bytes([int(60 + 180 * share), int(120 + 30 * share), int(220 - 160 * share)])
    chunks = b"IHDR" + struct.pack(">2I5B", size, size, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


if __name__ == "__main__":
    main()
