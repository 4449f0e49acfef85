"""A real S3 server on loopback, SeaweedFS, behind a relay that counts requests and can make them fail.

INFLUENCE_TEST_S3 is the address of one that is running. Otherwise `weed` is started, if it is on the path.

    python -m tests.s3 FOLDER

starts one there, prints its address and stays until it is stopped.
"""

import http.client
import io
import json
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import polars as pl

from flows.store.head import HEAD

HOST, BUCKET = "127.0.0.1", "influence-tests"
KEY, SECRET = "TESTKEY7Q2WXJ4M9ZK3VB", "test-secret-f81d4fae7dec11d0a76500a0c91e6bf6"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def client(url, prefix=None):
    from obstore.store import S3Store

    keys = {"access_key_id": KEY, "secret_access_key": SECRET, "client_options": {"allow_http": True}}
    return S3Store(BUCKET, prefix=prefix, endpoint=url, retry_config={"max_retries": 0}, **keys)


@contextmanager
def seaweed(folder):
    """Yields its address."""
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {
        **dict.fromkeys(["ip", "ip.bind", "s3.ip.bind"], HOST),
        **{f"{part}.localSocket": folder / f"{part}.sock" for part in ("filer", "s3")},
        "dir": folder,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "master.raftHashicorp": "true",  # it elects its one master sooner
        "volume.max": 100,
        "volume.minFreeSpace": 0,
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
    }
    command = [
        "weed",
        f"-logdir={folder}",
        "server",
        "-s3",
        *(f"-{name}={value}" for name, value in options.items()),
    ]
    url, deadline = f"http://{HOST}:{ports['s3.port']}", time.monotonic() + 120
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=folder) as server,
    ):
        try:
            while not _takes_an_object(url):
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()[
                    -2000:
                ]
                time.sleep(0.2)
            yield url
        finally:
            server.kill()
            for port in ports.values():
                for leftover in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                    leftover.unlink()


def _takes_an_object(url):
    """Which also makes the bucket."""
    with suppress(Exception):
        return client(url).put("ready", b"yes")
    return False


class Call(NamedTuple):
    method: str
    # With its query, if it has one.
    key: str
    headers: dict
    body: bytes

    @property
    def is_write(self):
        return self.method not in ("GET", "HEAD")


class Relay(ThreadingHTTPServer):
    """`before` and `after` see each call. If either returns a status and a body, that is the answer."""

    request_queue_size = 128

    def __init__(self, url):
        super().__init__((HOST, 0), _Relaying)
        self.target, self.url = urlsplit(url).netloc, f"http://{HOST}:{self.server_port}"
        self.calls = []
        self.before = self.after = lambda call: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that is killed leaves a broken pipe."""

    @contextmanager
    def counting(self):
        calls, start = [], len(self.calls)
        yield calls
        calls += self.calls[start:]


class _Relaying(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        key = unquote(self.path).removeprefix(f"/{BUCKET}").lstrip("/")
        self.server.calls.append(call := Call(self.command, key, dict(self.headers), body))
        if not (answer := self.server.before(call)):
            server = http.client.HTTPConnection(self.server.target)
            server.request(self.command, self.path, body, call.headers)
            reply = server.getresponse()
            answer = reply.status, reply.read(), dict(reply.getheaders())
            server.close()
            answer = self.server.after(call) or answer
        status, content, headers = (*answer, {})[:3]
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


def replayed(objects, calls, prefix):
    """What the bucket holds after each of these calls that changes it."""
    for call in calls:
        if call.method == "PUT":
            objects = objects | {call.key.removeprefix(prefix): call.body}
        elif call.is_write:
            gone = re.findall(f"<Key>{prefix}(.*?)</Key>", call.body.decode())
            objects = {key: content for key, content in objects.items() if key not in gone}
        if call.is_write:
            yield objects


def files_of(objects):
    """A store's files by name, read as the manual says. It fails if the index names a missing object."""
    index = pl.read_parquet(objects[json.loads(objects[HEAD])["index"][2]])
    return {
        name: objects[key] if key else text.encode()
        for name, key, text in index.select("name", "key", "text").iter_rows()
    }


def litter_of(objects):
    held = sum(not name.endswith(".json") for name in files_of(objects))
    return sum(key.startswith("files/") for key in objects) - held - 1


def holders(word, named_contents):
    """The names of those that hold the word, in any letter case."""

    def text(name, content):
        is_table = str(name).endswith(".parquet")
        return pl.read_parquet(io.BytesIO(content)).write_ndjson() if is_table else content.decode()

    return [name for name, content in named_contents.items() if word.lower() in text(name, content).lower()]


def on_disk(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with seaweed(Path(sys.argv[1])) as address:
        print(address, flush=True)
        signal.pause()
