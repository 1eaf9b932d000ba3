"""A WSGI service whose endpoints hold a thread: /wait/10 holds one for 10 ms, as a call to a database would."""

import json
import time
from typing import Any, Callable


def application(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    milliseconds = int(environ["PATH_INFO"].removeprefix("/wait/"))
    time.sleep(milliseconds / 1000)
    body = json.dumps({"waited": milliseconds}).encode()
    start_response("200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
    return [body]
