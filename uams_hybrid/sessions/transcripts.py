from uams_hybrid.sessions.claude_transcripts import claude_steps as claude_steps  # MOVED
from uams_hybrid.sessions.codex_transcripts import codex_steps as codex_steps  # MOVED
from uams_hybrid.sessions.steps import Fields as Fields  # MOVED
from uams_hybrid.sessions.steps import TranscriptLines as Lines  # MOVED

__all__ = ["Fields", "Lines", "claude_steps", "codex_steps"]  # MOVED
