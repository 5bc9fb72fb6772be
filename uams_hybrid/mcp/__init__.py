"""The MCP face."""

# Whatever their arguments, these change no memory, so a client may run them without asking.
# They stand here for code that must not load the tools themselves.
READ_ONLY_TOOLS = (
    "uams_discover",
    "uams_status",
    "uams_search",
    "uams_get",
    "uams_brief",
    "uams_timeline",
    "uams_told",
)
