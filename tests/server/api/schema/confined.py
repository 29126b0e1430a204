"""Serves the API alone. With no worker, nothing submitted runs; and it can start no program and call no host."""

import sys

import uvicorn

FORBIDDEN = {"subprocess.Popen", "os.system", "os.exec", "os.fork", "os.posix_spawn", "socket.connect", "socket.sendto"}
LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname"}
ALARM = "tried to leave its confinement"


def confine(event, args):
    if event == "subprocess.Popen" and args[0] == "nvidia-smi":  # the local backend counts its GPUs
        raise FileNotFoundError(args[0])
    if event in FORBIDDEN or (event in LOOKUPS and args[0] != "127.0.0.1"):
        print(f"The server {ALARM}: {event} {args}", file=sys.stderr, flush=True)
        raise PermissionError(event)


if __name__ == "__main__":
    config = uvicorn.Config(
        "polyaxon.server.asgi.application:application", port=int(sys.argv[1]), lifespan="off", access_log=False
    )
    config.load()
    sys.addaudithook(confine)
    uvicorn.Server(config).run()
