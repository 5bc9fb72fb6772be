"""Agents' working sessions: capturing their turns, and handing what matters on to the next agent.

In: `steps` (and the transcript readers) make `turns`, which `capture` appends to a session's file.
Out: `brief` at a session's start, `reminders` at each prompt, and `handoffs` and `tasks` on request.
"""
