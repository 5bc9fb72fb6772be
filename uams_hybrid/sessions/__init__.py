"""Agents' working sessions: capturing their turns, and handing what matters on to the next agent.

In: `steps` (and the transcript readers) make `turns`, which `capture` appends to a session's file.
Noted at indexing: `exchanges`, `fixes`, `file_notes`, and the rules that `rule_finder` finds.
Out: `brief` at a session's start, `reminders` at each prompt, and `advice` at a tool's call.
On request: `handoffs`, `tasks`, `looking_back` and `told`.
"""
