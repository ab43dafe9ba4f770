"""post.py URL: a handler for --persistent that posts each record, and waits when told to."""

import json
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def post(record: str) -> dict[str, object]:
    request = Request(sys.argv[1], record.encode(), {"Content-Type": "application/json"})
    try:
        with urlopen(request, timeout=30):
            return {"result": "done"}
    except HTTPError as error:
        if error.code == 429:
            after = error.headers.get("Retry-After", "")
            return {"result": "busy", "after": int(after) if after.isdigit() else 1}
        return {"result": "retry" if error.code >= 500 else "dead", "reason": str(error)}
    except OSError as error:
        return {"result": "retry", "reason": str(error)}


for line in sys.stdin:
    print(json.dumps(post(json.loads(line)["body"])), flush=True)
