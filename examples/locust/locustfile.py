"""Overloads a limit, and exits 1 unless the admitted rate is the expected one.

    locust -f examples/locust/locustfile.py --headless --users 20 --spawn-rate 20 \
        --run-time 20s --host http://127.0.0.1:8000 --expect-rate 50

It counts in one process, so run it without workers.
"""

import logging
import time
from argparse import ArgumentParser
from dataclasses import dataclass
from http import HTTPStatus

from locust import FastHttpUser, constant_throughput, events, task
from locust.env import Environment

REQUESTS_PER_USER_SECOND = 10

log = logging.getLogger("flyball")


@dataclass
class Tally:
    """Counts from the first refusal on, which leaves out the limit's initial burst."""

    first_refusal: float | None = None
    seconds: float = 0
    admitted: int = 0
    failed: int = 0

    def record(self, *, admitted: bool) -> None:
        now = time.monotonic()
        if self.first_refusal is not None:
            self.seconds = now - self.first_refusal
            self.admitted += admitted
        elif not admitted:
            self.first_refusal = now

    def fault(self, expected: float, tolerance: float) -> str | None:
        if self.failed:
            return f"{self.failed} answers were neither 2xx nor 429 with Retry-After"
        if self.seconds < 1:
            return "the limit was not reached for a second; add users or time"
        rate = self.admitted / self.seconds
        log.info("admitted %.1f/s over %.1f s", rate, self.seconds)
        if abs(rate - expected) > expected * tolerance:
            return f"{rate:.1f}/s is not within {tolerance:.0%} of {expected:g}/s"
        return None


tally = Tally()


class Client(FastHttpUser):
    wait_time = constant_throughput(REQUESTS_PER_USER_SECOND)

    @task
    def fetch(self) -> None:
        path = self.environment.parsed_options.path
        with self.client.get(path, catch_response=True) as response:
            status = response.status_code
            admitted = HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES
            refused = status == HTTPStatus.TOO_MANY_REQUESTS
            if admitted or (refused and "Retry-After" in response.headers):
                tally.record(admitted=admitted)
                response.success()
            else:
                tally.failed += 1
                response.failure(f"status {status}")


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--path", default="/", help="what to request")
    parser.add_argument("--expect-rate", type=float, default=50, help="a second")
    parser.add_argument("--tolerance", type=float, default=0.1, help="as a fraction")


@events.init.add_listener
def start_clock(**_: object) -> None:
    """Updates gevent's clock, or the time to load would come out of --run-time."""
    time.sleep(0.001)


@events.quitting.add_listener
def judge(environment: Environment, **_: object) -> None:
    options = environment.parsed_options
    assert options is not None
    fault = tally.fault(options.expect_rate, options.tolerance)
    if fault:
        log.error("FAILED: %s", fault)
        environment.process_exit_code = 1
