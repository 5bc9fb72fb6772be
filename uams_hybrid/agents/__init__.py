"""What lets one agent carry on where another stopped: capture, briefs, handoffs and tasks."""
