"""Forges with only the commonest endpoints and fields, as a gateway or a user's own mock has.

They share nothing with the stand-ins. There is no git, no paging header, and anything else is answered with `unknown`.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

HEAD = "c0ffee" * 6 + "c0de"


class Minimal(ThreadingHTTPServer):
    """Request 7 of `acme/shop` adds `files`. `answers` maps a GET's path to its JSON."""

    unknown = 404

    def __init__(self, kind, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        site = f"http://127.0.0.1:{self.server_port}"
        self.kind, self.comments, self.writes = kind, [], []
        self.env = {f"{kind.upper()}_API_BASE": site, f"{kind.upper()}_TOKEN": "made-up"}
        patches = {path: f"@@ -0,0 +1 @@\n+{line}" for path, line in files.items()}
        merged = {"title": "Tidy", "merged_at": "2026-01-02T03:04:05Z", "labels": ["releaseguard:confirmed"]}
        if kind == "github":
            self.root, self.author = "/repos/acme/shop", {"user": {"login": "gate[bot]"}}
            self.request_path, self.comments_path = f"{self.root}/pulls/7", f"{self.root}/issues/7/comments"
            self.url = f"{site}/acme/shop/pull/7"
            self.request = {"number": 7, "title": "Tidy", "head": {"sha": HEAD}, "base": {"ref": "main"}}
            listed = [{"filename": path, "status": "added", "patch": patch} for path, patch in patches.items()]
            self.answers = {f"{self.request_path}/files": listed, f"{self.root}/pulls": [merged | {"number": 7}]}
        else:
            self.root, self.author = "/projects/acme%2Fshop", {"author": {"username": "gate[bot]"}}
            self.request_path = f"{self.root}/merge_requests/7"
            self.url, self.comments_path = f"{site}/acme/shop/-/merge_requests/7", f"{self.request_path}/notes"
            self.request = {"iid": 7, "title": "Tidy", "sha": HEAD, "target_branch": "main"}
            listed = [{"old_path": p, "new_path": p, "new_file": True, "diff": patch} for p, patch in patches.items()]
            self.answers = {f"{self.request_path}/diffs": listed, f"{self.root}/merge_requests": [merged | {"iid": 7}]}
        self.answers |= {self.request_path: self.request, self.comments_path: self.comments}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, query, body):
        if method == "GET" and isinstance(found := self.answers.get(path), list):
            size, page = int(query.get("per_page", 20)), int(query.get("page", 1))
            return 200, found[(page - 1) * size : page * size]
        if method == "GET" and found:
            return 200, found
        if (method, path) == ("POST", self.comments_path):
            self.writes.append(method)
            self.comments.append({"id": len(self.writes), "body": body["body"], **self.author})
            return 201, self.comments[-1]
        if method in ("PATCH", "PUT") and (match := re.search(r"/(?:comments|notes)/(\d+)$", path)):
            self.writes.append(method)
            [comment] = [comment for comment in self.comments if comment["id"] == int(match[1])]
            comment["body"] = body["body"]
            return 200, comment
        return self.unknown, {"message": "No such endpoint"}


class _Handler(BaseHTTPRequestHandler):
    def _handle(self):
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.answer(self.command, url.path, dict(parse_qsl(url.query)), json.loads(sent or "0"))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _handle

    def log_message(self, *_):
        pass
