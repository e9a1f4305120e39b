"""A link to the broker that can be cut, and that can delay single requests."""

import contextlib
import math
import socket
import struct
import threading
import time

PRODUCE, CREATE_TOPICS, END_TRANSACTION = 0, 19, 26


def in_background(function, *arguments):
    def run():
        with contextlib.suppress(OSError):
            function(*arguments)

    threading.Thread(target=run, daemon=True).start()


def sever(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Proxy:
    def __init__(self):
        self.server = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.server.getsockname()[1]}"
        self.clients = set()
        self.is_cut = False
        self.bytes_a_second = math.inf
        self.lock = threading.Lock()
        self.traps = {}

    def forward_to(self, port):
        def accept():
            while True:
                in_background(self.serve, self.server.accept()[0], port)

        in_background(accept)

    def serve(self, client, port):
        with client, socket.create_connection(("127.0.0.1", port)) as broker:
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.clients.add(client)
            in_background(self.relay_replies, broker, client)
            try:
                self.relay_requests(client, broker)
            finally:
                self.clients.discard(client)
                sever(broker)

    def relay_requests(self, client, broker):
        with client.makefile("rb") as requests:
            while not self.is_cut and len(size := requests.read(4)) == 4:
                request = size + requests.read(struct.unpack(">i", size)[0])
                time.sleep(len(request) / self.bytes_a_second)
                with self.lock:
                    trap = self.traps.pop(int.from_bytes(request[4:6]), None)
                if trap:
                    trap(client, lambda edit=bytes, held=request: broker.sendall(edit(held)))
                else:
                    broker.sendall(request)

    @staticmethod
    def relay_replies(broker, client):
        try:
            while reply := broker.recv(1 << 16):
                client.sendall(reply)
        finally:
            sever(client)

    @contextlib.contextmanager
    def cut(self):
        """Yields how many connections it broke."""
        self.is_cut = True
        try:
            yield len([sever(client) for client in list(self.clients)])
        finally:
            self.is_cut = False

    @contextlib.contextmanager
    def throttled(self, bytes_a_second):
        """For the requests of each connection."""
        self.bytes_a_second = bytes_a_second
        try:
            yield
        finally:
            self.bytes_a_second = math.inf

    def on_next(self, api, trap):
        """`trap` gets the client's socket, and a function that sends the request on."""
        done = threading.Event()

        def sprung(client, send):
            try:
                trap(client, send)
            finally:
                done.set()

        self.traps[api] = sprung
        return done

    def pretend_next_creation(self):
        """The broker says that it has created the topic, and does not: the request's last byte is
        its flag `validate_only`."""
        return self.on_next(CREATE_TOPICS, lambda _, send: send(lambda held: held[:-1] + b"\1"))

    def delay_next_end(self, seconds):
        """Holds a commit back while its client waits."""
        return self.on_next(END_TRANSACTION, lambda _, send: (time.sleep(seconds), send()))

    def lose_next_ends_reply(self):
        def lose(client, send):
            sever(client)
            send()
            time.sleep(0.1)

        return self.on_next(END_TRANSACTION, lose)

    def land_next_end_late(self):
        """The client sends its commit again, and the first arrives within its next transaction."""

        def hold(client, send_end):
            def interleave(_, send_records):
                send_records()
                time.sleep(0.05)
                send_end()
                time.sleep(0.05)

            landed = self.on_next(PRODUCE, interleave)
            sever(client)
            landed.wait(60)

        return self.on_next(END_TRANSACTION, hold)

    def close(self):
        sever(self.server)
        self.server.close()
