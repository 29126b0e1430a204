"""Stands before a server that takes too long to stop and start for a test."""

import contextlib
import select
import socket
import socketserver
import threading


class Relay(socketserver.ThreadingTCPServer):
    """While it `is_cut`, it hangs up on whoever speaks."""

    daemon_threads = True

    def __init__(self, port, host="127.0.0.1"):
        super().__init__((host, 0), Forwarding)
        self.target, self.is_cut = ("127.0.0.1", port), False
        self.url = f"http://{host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class Forwarding(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as upstream:
            other_end = {self.request: upstream, upstream: self.request}
            while True:
                for speaker in select.select(other_end, [], [])[0]:
                    if not (data := speaker.recv(1 << 16)) or self.server.is_cut:
                        return
                    other_end[speaker].sendall(data)
