"""Finds the fastest vector width for a kernel, by timing it on a TVM server. MX_CONFIG gives each replica its part."""

import json
import os
import sys
import tempfile
from pathlib import Path

SIZE = 4096


def main():
    config = json.loads(os.environ["MX_CONFIG"])
    role, index = config["task"]["type"], config["task"]["index"]
    tracker, key = config["cluster"]["tunertracker"][0], config["labels"]["tunerserver"]
    me = config["cluster"][role][index]
    listen = [f"--host={me['url']}", f"--port={me['port']}", f"--port-end={me['port'] + 1}"]
    if role == "tunertracker":
        become("tvm.exec.rpc_tracker", *listen)
    elif role == "tunerserver":
        become("tvm.exec.rpc_server", *listen, f"--tracker={tracker['url']}:{tracker['port']}", f"--key={key}")
    else:
        tune(tracker, key)


def become(module, *options):
    os.execv(sys.executable, [sys.executable, "-m", module, *options])


def tune(tracker, key):
    import numpy as np
    import tvm
    from tvm import rpc

    server = rpc.connect_tracker(tracker["url"], tracker["port"]).request(key)
    numbers = tvm.runtime.tensor(np.arange(SIZE, dtype="float32"), server.cpu())
    doubled = tvm.runtime.empty((SIZE,), "float32", server.cpu())
    seconds = {}
    for width in (2, 4, 8):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / f"double{width}.ll"
            build(width).write_to_file(str(file))
            server.upload(str(file))
        timer = server.load_module(file.name).time_evaluator("main", server.cpu(), number=100)
        seconds[width] = timer(numbers, doubled).mean
        print(f"width {width} on {key}: {seconds[width] * 1e6:.2f} us, sum {doubled.numpy().sum():.0f}")
    print(f"the best width is {min(seconds, key=seconds.get)}")


def build(width):
    import tvm
    from tvm import s_tir, te

    numbers = te.placeholder((SIZE,), name="numbers")
    doubled = te.compute((SIZE,), lambda i: numbers[i] * 2, name="doubled")
    schedule = s_tir.Schedule(te.create_prim_func([numbers, doubled]))
    (loop,) = schedule.get_loops(schedule.get_sblock("doubled"))
    schedule.vectorize(schedule.split(loop, [None, width])[1])
    return tvm.compile(schedule.mod, target="llvm").mod


if __name__ == "__main__":
    main()
