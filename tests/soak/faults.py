"""What goes wrong. Each fault begins once so many payments are made, in a thread of its own, so faults overlap."""

import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import redis

from tests.soak.plan import LONGEST_DELAY_SECONDS
from tests.support.services import PATIENCE, wait_until


class Faults:
    def __init__(self, plan, stack, targets):
        self.plan, self.stack, self.targets = plan, stack, targets
        kinds = list(Counter(plan.form.faults).elements())
        plan.dice("faults").shuffle(kinds)
        self._to_come = plan.spread(kinds)
        self._begun = []
        self._pool = ThreadPoolExecutor(16)
        self._postgresql, self._redis, self._disk = (threading.Lock() for _ in range(3))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._pool.shutdown(cancel_futures=True)

    def begin_due(self):
        while self._to_come and self._to_come[0][0] <= self.targets.ledger.paid:
            _, kind = self._to_come.pop(0)
            self._begun.append((kind, self._pool.submit(getattr(self, kind), self.plan.dice(len(self._begun)))))

    @property
    def done(self):
        """It raises what a fault raised."""
        return Counter(kind for kind, future in self._begun if future.done() and future.result() is None)

    @property
    def over(self):
        return not self._to_come and self.done.total() == len(self._begun)

    def kill_worker(self, dice):
        self._strike(dice, lambda: self.stack.workers, self.stack.kill)

    def kill_web(self, dice):
        self._strike(dice, lambda: self.stack.web, self.stack.kill)

    def kill_after_effect(self, dice):
        """The target has paid, and its worker dies before the reply. If nobody pays for a while, any worker dies."""
        sprung, killed = threading.Event(), []

        def trap(pid):
            killed.extend(self.stack.kill(each) for each in self.stack.workers if each.pid == pid)
            sprung.set()

        self.targets.traps.append(trap)
        if not sprung.wait(5):
            with suppress(ValueError):
                self.targets.traps.remove(trap)
        if not any(killed):
            self.kill_worker(dice)

    def freeze(self, dice):
        def stop(process):
            process.frozen = True
            self.stack.signal(process, signal.SIGSTOP)

        process = self._strike(dice, lambda: self.stack.workers, stop)
        time.sleep(dice.uniform(0.2, LONGEST_DELAY_SECONDS))
        self.stack.signal(process, signal.SIGCONT)
        # Two freezes with no time between them would be one that is too long.
        time.sleep(1)
        process.frozen = False

    def restart_postgresql(self, dice, how=signal.SIGINT):
        with self._postgresql:
            self.stack.postgresql.process.send_signal(how)
            self.stack.postgresql.process.wait(PATIENCE)
            time.sleep(dice.uniform(0, 2))
            self.stack.postgresql.start()

    def crash_postgresql(self, dice):
        """An immediate shutdown: no checkpoint, and recovery from the log at the next start."""
        self.restart_postgresql(dice, signal.SIGQUIT)

    def flush_redis(self, dice):
        with self._redis, redis.Redis.from_url(self.stack.redis.url, socket_timeout=PATIENCE) as client:
            client.flushall()

    def stop_redis(self, dice):
        with self._redis:
            self.stack.redis.stop()
            time.sleep(dice.uniform(1, 5))
            self.stack.redis.start()

    def freeze_redis(self, dice):
        with self._redis:
            self.stack.redis.process.send_signal(signal.SIGSTOP)
            time.sleep(dice.uniform(1, 5))
            self.stack.redis.process.send_signal(signal.SIGCONT)

    def fill_disk(self, dice):
        with self._disk:
            self.stack.disk.fill()
            time.sleep(dice.uniform(2, 4))
            self.stack.disk.free()

    def _strike(self, dice, processes, blow):
        def strike():
            with self.stack.lock:
                if standing := [each for each in processes() if each.ready and not each.frozen]:
                    blow(chosen := dice.choice(standing))
                    return chosen

        return wait_until(strike, "a process that is up", seconds=3 * PATIENCE)
