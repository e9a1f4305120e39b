"""Steady input for tests that kill the daemon."""

import random
import threading


class Ticking:
    """Within `with`, calls `tick` in the background: at once, and then every 10 ms."""

    def __init__(self, tick):
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.repeat, args=(tick,))

    def repeat(self, tick):
        tick()
        while not self.done.wait(0.01):
            tick()

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.thread.join()


class Load(Ticking):
    """Sends seeded rows in the background, and remembers them."""

    def __init__(self, topic, rows_a_tick, keys):
        self.rows, self.rng = [], random.Random(7)
        super().__init__(lambda: self.send(topic, rows_a_tick, keys))

    def send(self, topic, count, keys):
        rows = [
            {"key": f"k{self.rng.randrange(keys)}", "amount": self.rng.randrange(-50, 1000)}
            for _ in range(count)
        ]
        topic.send(rows)
        self.rows += rows
