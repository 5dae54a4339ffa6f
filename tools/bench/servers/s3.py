"""As much of S3 as an archive needs, in memory and on loopback. It can be slow and unreliable.

Run as a program, it prints its port. "GET /?NAME=VALUE" then sets fields of its Weather, and
answers with the number of requests so far. It checks no signature, and takes no multipart upload.
"""

import asyncio
import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

PAGE = 1000
Reply = tuple[int, bytes]


@dataclass
class Weather:
    delay: float = 0  # seconds for a request
    jitter: float = 0  # up to so many more
    fail: float = 0  # the share of requests that are refused
    lose: float = 0  # that take effect, but get no reply
    late: float = 0  # whose connection breaks, and which take effect afterwards
    overwrite: float = 0  # 1 to ignore If-None-Match


def error(status: int, code: str) -> Reply:
    return status, f"<Error><Code>{code}</Code></Error>".encode()


def environment(port: int) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": "a-secret-of-tests",
    }


class Store:
    def __init__(self, seed: int = 0) -> None:
        self.objects: dict[str, bytes] = {}
        self.weather, self.random = Weather(), random.Random(seed)
        self.requests = 0
        self.mishaps: Counter[str] = Counter()

    async def listen(self) -> asyncio.Server:
        server = await asyncio.start_server(self.converse, "127.0.0.1", 0)
        self.port: int = server.sockets[0].getsockname()[1]
        return server

    def listing(self, query: dict[str, str]) -> Reply:
        after = query.get("continuation-token", query.get("start-after", ""))
        keys = sorted(k for k in self.objects if k.startswith(query["prefix"]) and k > after)
        text = f"<IsTruncated>{str(len(keys) > PAGE).lower()}</IsTruncated>"
        if len(keys) > PAGE:
            text += f"<NextContinuationToken>{keys[PAGE - 1]}</NextContinuationToken>"
        for key in keys[:PAGE]:
            text += f"<Contents><Key>{key}</Key><Size>{len(self.objects[key])}</Size></Contents>"
        return 200, f"<ListBucketResult>{text}</ListBucketResult>".encode()

    def act(self, method: str, target: str, head: str, body: bytes) -> Reply:
        url = urlsplit(target)
        key, query = url.path[1:].partition("/")[2], dict(parse_qsl(url.query, True))
        if "list-type" in query:
            return self.listing(query)
        if "delete" in query or method == "DELETE":
            for name in re.findall("<Key>(.*?)</Key>", body.decode()) or [key]:
                self.objects.pop(name, None)
            return 200, b"<DeleteResult></DeleteResult>"
        if method == "PUT":
            if "if-none-match: *" in head and key in self.objects and not self.weather.overwrite:
                return error(412, "PreconditionFailed")
            self.objects[key] = body
            return 200, b""
        if key not in self.objects:
            return error(404, "NoSuchKey")
        if span := re.search(r"range: bytes=(\d+)-(\d+)", head):
            part = self.objects[key][int(span[1]) : int(span[2]) + 1]
            return (206, part) if part else error(416, "InvalidRange")
        return 200, self.objects[key]

    def befalls(self, share: float, name: str) -> bool:
        hit = self.random.random() < share
        self.mishaps[name] += hit
        return hit

    async def answer(self, method: str, target: str, head: str, body: bytes) -> Reply | None:
        weather = self.weather
        if target.startswith("/?"):
            for name, value in parse_qsl(target[2:]):
                setattr(weather, name, float(value))
            return 200, str(self.requests).encode()
        self.requests += 1
        half = (weather.delay + weather.jitter * self.random.random() ** 4) / 2
        await asyncio.sleep(half)
        if self.befalls(weather.fail, "request refused"):
            return error(503, "SlowDown")
        if self.befalls(weather.late, "request delivered late"):
            pause = self.random.random() / 5
            asyncio.get_running_loop().call_later(pause, self.act, method, target, head, body)
            return None
        reply = self.act(method, target, head, body)
        await asyncio.sleep(half)
        return None if self.befalls(weather.lose, "reply lost") else reply

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                raw = (await reader.readuntil(b"\r\n\r\n")).decode()
                (method, target, _), head = raw.split(" ", 2), raw.lower()
                if "expect: 100-continue" in head:
                    writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                length = re.search(r"content-length: (\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                if not (reply := await self.answer(method, target, head, body)):
                    break
                status = f'HTTP/1.1 {reply[0]} -\r\nETag: "e"\r\nContent-Length: {len(reply[1])}'
                writer.write(f"{status}\r\n\r\n".encode() + reply[1])
        writer.transport.abort()


async def main() -> None:
    store = Store()
    server = await store.listen()
    print(store.port, flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
