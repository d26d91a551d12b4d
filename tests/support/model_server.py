"""A scripted Messages API on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key"


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.status = 200
        self.stop_reason = "end_turn"
        self.text = json.dumps({"summary": "Looks fine.", "findings": []})
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that was killed mid-request is expected."""

    def reply_with(self, *findings):
        self.text = json.dumps({"summary": "Reviewed.", "findings": findings})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        server.answering.wait()
        status = server.status
        if self.headers["x-api-key"] != KEY and self.headers["Authorization"] != f"Bearer {KEY}":
            status = 401
        elif {"temperature", "tool_choice"} & request.keys() or self.path != "/v1/messages":
            status = 400
        message = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [{"type": "text", "text": server.text}],
            "stop_reason": server.stop_reason,
            "usage": {"input_tokens": 120, "output_tokens": 30},
        }
        error = {"type": "error", "error": {"type": "api_error", "message": "scripted"}}
        body = json.dumps(message if status == 200 else error).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
