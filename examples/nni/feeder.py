"""Hands out samples of a noisy line. It never ends: the worker's completion policy stops it."""

import json
import os
import random
import socket

generator = random.Random(0)
samples = [(x / 50, 3 * x / 50 - 1 + generator.gauss(0, 0.1)) for x in range(-50, 50)]
own_ip = os.environ["FB_FEEDER_IPS"].split(",")[int(os.environ["FC_TASK_INDEX"])]

with socket.create_server((own_ip, int(os.environ["FB_FEEDER_PORT"]))) as server:
    while True:
        connection, _ = server.accept()
        with connection:
            connection.sendall(json.dumps(samples).encode())
