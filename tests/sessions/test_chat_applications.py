"""A chat application's use of `capture`, `remind` and `brief`."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support_hooks import turns_in

from uams_hybrid.errors import InvalidInputError

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "chat.py"


def messages(*texts):
    """Those that end with "?" are the assistant's."""
    return [{"role": "assistant" if text.endswith("?") else "user", "content": text} for text in texts]


def texts(memory):
    return [turn.body.partition(": ")[2] for turn in turns_in(memory, None)]


def test_the_usual_messages_are_taken_without_what_nobody_said(memory):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    chat = [
        {"role": "system", "content": "You are terse."},
        {"role": "user", "content": [{"type": "text", "text": "What is this plant"}, picture], "name": "ann"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "fern", "tool_call_id": "1"},
        {"role": "assistant", "content": "一株蕨类。", "refusal": None},
    ]
    assert memory.capture("one", chat).captured == 2
    assert texts(memory) == ["What is this plant", "一株蕨类。"]
    with pytest.raises(InvalidInputError, match="text or content"):
        memory.capture("one", [{"role": "narrator", "content": "Once"}])


@pytest.mark.parametrize("window", [1, 2, 3, 99])
def test_a_second_yes_is_kept_however_much_of_the_chat_is_sent_each_time(memory, window):
    chat = ["Tea?", "yes", "Milk?", "yes", "Sugar?", "yes"]
    for end in range(1, len(chat) + 1):
        for _ in range(2):  # as after a time-out
            memory.capture("one", messages(*chat[max(end - window, 0) : end]))
    assert texts(memory) == chat
    assert memory.capture("two", messages(*chat)).captured == len(chat)


def test_people_are_kept_apart(memory):
    for person, pet in (("ann", "tortoise"), ("bo", "parrot")):
        said = f"My {pet} hibernates in the garden shed every winter."
        memory.capture("1", messages(said, f"Always mention the {pet} in your greetings."), user_id=person)
    memory.index()
    for person, own in (("ann", {"tortoise"}), ("bo", {"parrot"}), ("cy", set()), (None, set())):
        reminder = memory.remind("Who hibernates in the garden shed?", session="2", user_id=person).text
        for text in (reminder, memory.brief(user_id=person).text):
            assert {pet for pet in ("tortoise", "parrot") if pet in text} == own
    assert memory.remind("Who hibernates in the garden shed?", session="1", user_id="ann").text == ""
    assert memory.handoff(is_global=True).handoff is None
    assert memory.delete(user_id="ann", yes=True).count == 2
    with pytest.raises(InvalidInputError, match="blank"):
        memory.capture("1", messages("hello there"), user_id=" ")


@pytest.mark.slow
def test_the_example_remembers_from_one_chat_to_the_next(root, tmp_path):
    class Echo(BaseHTTPRequestHandler):
        """A model that answers with all that it was told."""

        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            told = "".join(one["content"] for one in sent if one["role"] == "system")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": told or "Fine."}}]}).encode())

    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = os.environ | {
            "UAMS_ROOT": str(root),
            "CHAT_URL": f"http://127.0.0.1:{server.server_port}",
        }

        def chat(person, line):
            command = [sys.executable, EXAMPLE, person]
            return subprocess.check_output(command, input=line, env=environment, cwd=tmp_path, text=True)

        chat("ann", "My boat is moored at the north jetty in Arendal.")
        answers = [chat(person, "Where is my boat moored?") for person in ("ann", "bo")]
        server.shutdown()
    assert ["Arendal" in answer for answer in answers] == [True, False]
