"""A long cable for distance_bench.m. It prints a port on loopback, and carries what comes there to the
port that it is given and back, each way after the given seconds."""

import asyncio
import sys

Pieces = asyncio.Queue[tuple[float, bytes]]


async def deliver(pieces: Pieces, writer: asyncio.StreamWriter) -> None:
    while True:
        due, piece = await pieces.get()
        await asyncio.sleep(due - asyncio.get_running_loop().time())
        if not piece:
            return writer.close()
        writer.write(piece)


async def carry(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float
) -> None:
    pieces: Pieces = asyncio.Queue()
    delivery = asyncio.create_task(deliver(pieces, writer))
    piece = b"first"
    while piece:
        piece = await reader.read(1 << 20)
        pieces.put_nowait((asyncio.get_running_loop().time() + delay, piece))
    await delivery


async def main(port: int, delay: float) -> None:
    async def connect(
        reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        ways = carry(reader, far_writer, delay), carry(far_reader, writer, delay)
        # Either end may reset its connection.
        await asyncio.gather(*ways, return_exceptions=True)

    server = await asyncio.start_server(connect, "127.0.0.1")
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(input)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), float(sys.argv[2])))
