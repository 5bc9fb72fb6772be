"""A chat loop with a memory for each of its users. Run it twice, and the second chat knows of the first.

    python examples/chat.py NAME

It talks to any OpenAI-compatible server: CHAT_URL (by default Ollama's on this machine) and CHAT_MODEL.
"""

import os
import sys
from uuid import uuid4

import urllib3

from uams_hybrid import Memory

URL = os.environ.get("CHAT_URL", "http://127.0.0.1:11434/v1")
MODEL = os.environ.get("CHAT_MODEL", "llama3.2")


def ask_model(messages: list[dict[str, str]]) -> dict[str, str]:
    reply = urllib3.request("POST", f"{URL}/chat/completions", json={"model": MODEL, "messages": messages})
    return {"role": "assistant", "content": reply.json()["choices"][0]["message"]["content"]}


user, session = sys.argv[1], str(uuid4())
with Memory.open() as memory:
    messages = [{"role": "system", "content": memory.brief(user_id=user).text}]
    for line in sys.stdin:
        reminder = memory.remind(line, session=session, user_id=user).text
        messages.append({"role": "user", "content": line})
        messages.append(ask_model([*messages[:-1], {"role": "system", "content": reminder}, messages[-1]]))
        memory.capture(session, messages[-2:], user_id=user)
        print(messages[-1]["content"])
