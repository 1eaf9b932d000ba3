"""Does some work under a permit. First run: agent --config.file=examples/permits/flyball.yaml"""

import json
import os
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

AGENT = os.environ.get("FLYBALL_URL", "http://127.0.0.1:9771")


def post(path: str, **query: object) -> dict[str, Any]:
    """Returns the agent's answer, or nothing if it is down: its outage should not be the service's."""
    try:
        with urlopen(f"{AGENT}/v1/{path}?{urlencode(query)}", data=b"", timeout=5) as response:
            return json.load(response)
    except HTTPError as error:
        if error.code != 429:
            raise
        return json.load(error)
    except OSError:
        return {}


def work() -> tuple[str, int]:
    """Stands for the service: it returns an answer, and what that turned out to cost."""
    return "answered", 400


def handle(user: str) -> str:
    cost = 100  # an estimate
    verdict = post("acquire", policy="answers", key=user, cost=cost)
    if verdict.get("admitted") is False:
        return f"refused: {verdict['reason']}"
    try:
        answer, cost = work()
        return answer
    finally:
        if "permit" in verdict:
            post("done", permit=verdict["permit"], cost=cost)


if __name__ == "__main__":
    for _ in range(4):
        print(handle("ann"))
