"""A handler for --persistent. It writes each body in capitals, and gives up on an empty one."""

import json
import sys

for line in sys.stdin:
    body: str = json.loads(line)["body"]
    print(body.upper(), file=sys.stderr)  # Standard output is for answers alone.
    answer = {"result": "done"} if body else {"result": "dead", "reason": "it is empty"}
    print(json.dumps(answer), flush=True)
