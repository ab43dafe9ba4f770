"""An HTTP service on loopback that takes 50 calls in any second, and answers 429 beyond that.

It writes its port to the file `port`, what it takes to `taken`, and what it refuses to `refused`.
"""

import collections
import http.server
import os
import time

recent = collections.deque(maxlen=50)


class Service(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        now = time.monotonic()
        is_full = len(recent) == recent.maxlen and now - recent[0] < 1
        if not is_full:
            recent.append(now)
        with open("refused" if is_full else "taken", "ab") as record:
            record.write(body + b"\n")
        self.send_response(429 if is_full else 204)
        self.send_header("Retry-After", "1")
        self.end_headers()

    def log_message(self, *arguments):
        pass


server = http.server.HTTPServer(("127.0.0.1", 0), Service)
with open("port.new", "w") as port:
    port.write(str(server.server_port))
os.rename("port.new", "port")
server.serve_forever()
