"""Plays one script of tool calls through the SDK's tool runner, to Nests and to the SDK's own tool."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from anthropic import Anthropic
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool, BetaLocalFilesystemMemoryTool

FILE, KEPT, GONE = "/memories/user/tastes.md", "/memories/tastes.md", "/memories/no.md"

# Each call, and whether the two results must have the same wording.
SCRIPT = [
    (False, "view", {"path": "/memories"}),
    (True, "create", {"path": FILE, "file_text": "- Likes tea\n- Likes rain"}),
    (False, "create", {"path": FILE, "file_text": "again"}),
    (True, "view", {"path": FILE}),
    (True, "view", {"path": GONE}),
    (True, "str_replace", {"path": FILE, "old_str": "Likes", "new_str": "x"}),
    (True, "str_replace", {"path": FILE, "old_str": "snow", "new_str": "x"}),
    (True, "str_replace", {"path": FILE, "old_str": "tea", "new_str": "oolong"}),
    (True, "insert", {"path": FILE, "insert_line": 0, "insert_text": "# Tastes\n"}),
    (False, "insert", {"path": FILE, "insert_line": 9, "insert_text": "x"}),
    (True, "view", {"path": FILE, "view_range": [2, 3]}),
    (True, "create", {"path": "/memories/user/old.md", "file_text": ""}),
    (False, "rename", {"old_path": FILE, "new_path": "/memories/user/old.md"}),
    (True, "rename", {"old_path": FILE, "new_path": KEPT}),
    (True, "delete", {"path": "/memories/user"}),
    (False, "delete", {"path": GONE}),
    (False, "create", {"path": "/memories/../out.md", "file_text": "x"}),
    (True, "view", {"path": KEPT, "view_range": [0, 3]}),
]


class Nests(BetaAbstractMemoryTool):
    def run(self, command):
        ran = subprocess.run(
            ["nests", "--json", "memory", "tool"],
            input=command.to_json(),
            capture_output=True,
            text=True,
            check=False,
        )
        answer = json.loads(ran.stdout)
        if ran.returncode:
            raise ToolError(answer["error"]["message"])
        return answer["content"]

    view = create = str_replace = insert = delete = rename = run


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        results, said = self.server.results, request["messages"][-1]["content"]
        if isinstance(said, str):
            assert request["tools"][0]["type"] == "memory_20250818"
        else:
            results.append(said[0])
        block, stop = {"type": "text", "text": "Done."}, "end_turn"
        if len(results) < len(SCRIPT):
            _, command, arguments = SCRIPT[len(results)]
            stop = "tool_use"
            block = {"type": stop, "id": f"call{len(results)}", "name": "memory"}
            block["input"] = {"command": command, **arguments}
        reply = {
            "id": "message",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [block],
            "stop_reason": stop,
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def play(tool):
    server = HTTPServer(("127.0.0.1", 0), Model)
    server.results = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    Anthropic(api_key="dummy", base_url=url).beta.messages.tool_runner(
        model="scripted",
        max_tokens=100,
        messages=[{"role": "user", "content": "Remember my tastes."}],
        tools=[tool],
    ).until_done()
    return server.results


reference = play(BetaLocalFilesystemMemoryTool(sys.argv[1]))
for (same, *call), ours, theirs in zip(SCRIPT, play(Nests()), reference, strict=True):
    assert ours.get("is_error") == theirs.get("is_error"), (call, ours, theirs)
    assert not same or ours == theirs, (call, ours, theirs)
