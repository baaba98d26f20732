"""Servers on loopback for the tests of object storage. Each logs requests, and fails on demand."""

import http.client
import json
import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, unquote(self.path)))
        if self.server.fails(self.command, unquote(self.path)):
            status, headers, content = 403, {}, b""  # which no client tries again
        else:
            status, headers, content = self.answer(body)
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    def log_message(self, *_):
        pass


class S3Proxy(_Handler):
    """Passes requests to the S3 server at `server.behind`."""

    def answer(self, body):
        connection = http.client.HTTPConnection(self.server.behind)
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        connection.request(self.command, self.path, body, headers)
        with connection.getresponse() as response:
            kept = {k: v for k, v in response.getheaders() if k != "Transfer-Encoding"}
            return response.status, kept, response.read()


class Gcs(_Handler):
    """The part of Google Cloud Storage's JSON API that small objects in one bucket need."""

    def answer(self, body):
        url, objects = urlsplit(self.path), self.server.objects
        query, name = dict(parse_qsl(url.query)), unquote(url.path.partition("/o/")[2])
        with self.server.lock:
            if self.command == "POST":
                return self.upload(query, body)
            if not name:
                return self.listing(query)
            if name not in objects:
                return self.json({"error": {"code": 404, "message": "No such object"}}, 404)
            if self.command == "DELETE":
                del objects[name]
                return 204, {}, b""
            content, facts = objects[name]
        if query.get("alt") != "media":
            return self.json(facts)
        start, end = re.fullmatch(
            r"bytes=(\d*)-(\d*)", self.headers.get("Range", "bytes=-")
        ).groups()
        return 200, {}, content[int(start or 0) : int(end) + 1 if end else None]

    def upload(self, query, body):
        assert query["uploadType"] == "multipart"
        boundary = self.headers["Content-Type"].partition("boundary=")[2].strip('"').encode()
        about, content = (p.partition(b"\n\n")[2][:-1] for p in body.split(b"--" + boundary)[1:3])
        name = json.loads(about)["name"]
        if query.get("ifGenerationMatch") == "0" and name in self.server.objects:
            return self.json({"error": {"code": 412, "message": "Precondition Failed"}}, 412)
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        facts = {"kind": "storage#object", "name": name, "bucket": "bucket", "size": len(content)}
        facts |= {"updated": now, "timeCreated": now, "generation": str(len(self.server.requests))}
        self.server.objects[name] = content, facts
        return self.json(facts)

    def listing(self, query):
        prefix, items, prefixes = query.get("prefix", ""), [], set()
        for name, (_, facts) in sorted(self.server.objects.items()):
            if not name.startswith(prefix):
                continue
            if query.get("delimiter") and "/" in name[len(prefix) :]:
                prefixes.add(name[: name.index("/", len(prefix)) + 1])
            else:
                items.append(facts)
        return self.json({"kind": "storage#objects", "items": items, "prefixes": sorted(prefixes)})

    def json(self, value, status=200):
        return status, {"Content-Type": "application/json"}, json.dumps(value).encode()


@contextmanager
def serving(handler, **state):
    """Set the server's `fails` to a function of the method and the path to inject errors."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(state, requests=[], fails=lambda *_: False, lock=threading.Lock())
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
