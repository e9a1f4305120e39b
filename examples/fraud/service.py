"""Stands in for a service that rates merchants: python service.py PORT [SECONDS_A_CALL]"""

import asyncio
import contextlib
import json
import sys
import zlib


def risk_of(merchant: str) -> float:
    return zlib.crc32(merchant.encode()) % 100 / 100


async def serve(port: int, delay: float = 0) -> None:
    async def answer(requests: asyncio.StreamReader, replies: asyncio.StreamWriter) -> None:
        with contextlib.closing(replies), contextlib.suppress(EOFError, ConnectionError):
            while True:
                path = (await requests.readuntil(b"\r\n\r\n")).split()[1].decode()
                await asyncio.sleep(delay)
                body = json.dumps({"risk": risk_of(path.removeprefix("/merchants/"))})
                head = f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n"
                replies.write((head + body).encode())

    server = await asyncio.start_server(answer, "127.0.0.1", port, backlog=1024)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), *map(float, sys.argv[2:])))
