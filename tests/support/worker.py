"""What one of the server's workers runs, in a thread of this process."""

import asyncio
import threading
from contextlib import contextmanager

from thinkcost.webexp.server.workers import answering, listen


@contextmanager
def serving_here(app):
    """Yields its URL."""
    listener, stop = listen(0), threading.Event()

    async def serve():
        async with answering(app, listener):
            await asyncio.to_thread(stop.wait)

    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    try:
        yield url
    finally:
        stop.set()
        thread.join()
