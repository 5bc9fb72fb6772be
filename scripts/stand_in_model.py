"""A model server for check_clients.py: it plays a list of tool calls, in three providers' protocols."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
Call = tuple[str, Json | str]  # a tool's name, and its arguments or free text

_PORT = 8377  # the same in each turn, since OpenCode 2's service keeps the first address that it was given


class StandIn(ThreadingHTTPServer):
    """Answers each request that offers tools with the next of `calls`, and then with `answer`.

    With `when_full`, it calls that before the last call, and then claims that the context is full.
    A request that lacks the text `only_after` is a subagent's, and gets the answer at once.
    """

    def __init__(
        self, calls: Sequence[Call], answer: str, when_full: Callable[[], object] | None, only_after: str = ""
    ) -> None:
        super().__init__(("127.0.0.1", _PORT), _Handler)
        self.calls, self.answer, self.when_full = calls, answer, when_full
        self.requests: list[Json] = []
        self.only_after = only_after
        self.other_requests: list[str] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def shutdown(self) -> None:
        super().shutdown()
        self.server_close()

    def next_move(self, request: Json) -> tuple[Call | str, int]:
        """Return what the model does, and how many tokens it says that it read."""
        if not request.get("tools"):
            return "A title, or a summary", 10
        if self.only_after not in (text := json.dumps(request, ensure_ascii=False)):
            self.other_requests.append(text)
            return self.answer, 10
        self.requests.append(request)
        done = len(self.requests) - 1
        if self.when_full and done == len(self.calls) - 1:
            self.when_full()
            return self.calls[done], 990_000
        # OpenCode 2 asks for its summary with tools on offer, and wants this heading in it.
        if "<template>" in json.dumps(request.get("messages", [""])[-1]):
            return "## Objective\n- A draft", 10
        return self.calls[done] if done < len(self.calls) else self.answer, 10


class _Handler(BaseHTTPRequestHandler):
    server: StandIn

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        speakers = {"/messages": _anthropic, "/responses": _openai, ":streamGenerateContent": _google}
        speak = next((speak for ending, speak in speakers.items() if path.endswith(ending)), None)
        if speak is None:
            self.send_error(404)
            return
        events = list(speak(*self.server.next_move(request), f"n{len(self.server.requests)}"))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *arguments: Any) -> None:
        pass


def _anthropic(move: Call | str, tokens: int, key: str) -> Iterator[Json]:
    usage = {"input_tokens": tokens, "output_tokens": 10}
    message = {"id": f"msg_{key}", "type": "message", "role": "assistant", "model": "stand-in"}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    if isinstance(move, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": move}
    else:
        block = {"type": "tool_use", "id": f"toolu_{key}", "name": move[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(move[1])}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    reason = "end_turn" if isinstance(move, str) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _openai(move: Call | str, tokens: int, key: str) -> Iterator[Json]:
    if isinstance(move, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": move}]}
    else:
        namespace, _, name = move[0].rpartition(".")
        item = {"call_id": f"call_{key}", "name": name} | ({"namespace": namespace} if namespace else {})
        if isinstance(move[1], str):
            item |= {"type": "custom_tool_call", "input": move[1]}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(move[1])}
    yield {"type": "response.created", "response": {"id": f"resp_{key}"}}
    yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}
    yield {"type": "response.completed", "response": {"id": f"resp_{key}", "usage": usage}}


def _google(move: Call | str, tokens: int, key: str) -> Iterator[Json]:
    part = {"text": move} if isinstance(move, str) else {"functionCall": {"name": move[0], "args": move[1]}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
