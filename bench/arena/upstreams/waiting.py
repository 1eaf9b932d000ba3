"""A WSGI service whose endpoints hold a thread: /wait/10 holds one for 10 ms, as a call to a database would.

After a request for /halve, only half of the threads can wait at once, as if that database had lost connections.
"""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

halved: list[ThreadPoolExecutor] = []  # empty until then


def application(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    milliseconds = 0
    if environ["PATH_INFO"] == "/halve":
        halved.append(ThreadPoolExecutor(int(os.environ["THREADS"]) // 2))
    else:
        milliseconds = int(environ["PATH_INFO"].removeprefix("/wait/"))
    if halved:
        halved[0].submit(time.sleep, milliseconds / 1000).result()
    else:
        time.sleep(milliseconds / 1000)
    body = json.dumps({"waited": milliseconds}).encode()
    start_response("200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
    return [body]
