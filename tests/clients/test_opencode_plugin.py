"""The OpenCode plugin in Node, called as OpenCode 1 and 2 call it, with the real `uams hook` behind it."""

import json
import shutil
import subprocess

import pytest
from support_clients import install, no_real_clients  # noqa: F401

from uams_hybrid.privacy import pauses

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")]

PROMPT = "How does the invoice exporter round?"
# Each plays one turn, and a subagent's, and leaves in `sent` what the model would get.
VERSION_1 = """
const get = async ({ path }) => ({ data: { parentID: path.id === "child" ? "s" : undefined } })
const hooks = await plugin.server({ directory, client: { session: { get } } })
const parts = [{ id: "prt_1", type: "text", text }], system = ["You code."]
await hooks["chat.message"]({ sessionID: "s" }, { message: { id: "m" }, parts })
const task = [{ type: "text", text: "Explore" }]
await hooks["chat.message"]({ sessionID: "child" }, { message: { id: "c" }, parts: task })
await hooks["experimental.chat.system.transform"]({ sessionID: "s" }, { system })
await hooks["tool.execute.after"]({ tool: "bash", sessionID: "child", args }, { output, metadata })
const result = { output: "1: x" }
await hooks["tool.execute.after"]({ tool: "read", sessionID: "s", args: { filePath: "a.lock" } }, result)
const advised = result.output
await hooks["experimental.text.complete"]({ sessionID: "s" }, { text: "Half to even." })
await hooks.event({ event: { type: "session.idle", properties: { sessionID: "s" } } })
for (const hook of Object.values(hooks)) await hook(null)
await hooks.event({ event: { type: "session.compacted", properties: { sessionID: "s" } } })
const later = []
await hooks["experimental.chat.system.transform"]({ sessionID: "s" }, { system: later })
const sent = { system, parts, later, advised }
"""
VERSION_2 = """
const hooks = {}, hook = (name, handler) => (hooks[name] = handler)
let resolve
const promise = new Promise((given) => (resolve = given))
async function* subscribe() {
  await promise
  yield { type: "server.connected" }
  yield { type: "session.text.ended", data: { sessionID: "s", text: "Half to even." } }
  yield { type: "session.execution.succeeded", data: { sessionID: "s" } }
}
const get = async ({ sessionID }) => ({ parentID: sessionID === "child" ? "s" : undefined })
await plugin.setup({ location: { directory }, session: { hook, get }, tool: { hook }, event: { subscribe } })
const system = [], messages = [{ id: "m", content: [{ type: "text", text }] }]
await hooks.prompt({ sessionID: "s", messageID: "m", prompt: { text } })
await hooks.prompt({ sessionID: "child", messageID: "c", prompt: { text: "Explore" } })
await hooks.context({ sessionID: "s", system, messages })
const ending = { status: "completed", result: { output: { output }, metadata } }
await hooks["execute.after"]({ tool: "shell", sessionID: "child", id: "t", input: args, ...ending })
await hooks["execute.after"]({ tool: "read", sessionID: "s", input: { path: "a.lock" }, status: "completed" })
const next = [{ id: "m", content: [] }]
await hooks.context({ sessionID: "s", system: [], messages: next })
const later = [], advised = JSON.stringify(next)
await hooks.compaction({ sessionID: "s" })
await hooks.context({ sessionID: "s", system: later, messages: [] })
resolve()
for (const handler of Object.values(hooks)) await handler(null)
await plugin.setup({})
const sent = { system, parts: messages[0].content, later, advised }
"""
versions = pytest.mark.parametrize("turn", [VERSION_1, VERSION_2], ids=["1", "2"])


@pytest.fixture
def plugin(root, home, tmp_path):
    install(root, "opencode")
    return shutil.copy(home / ".config/opencode/plugins/uams.js", tmp_path / "uams.mjs")


def play(plugin, turn):
    project = plugin.with_name("project")
    project.mkdir()
    script = f"""
        import plugin from {json.dumps(plugin.as_uri())}
        const directory = {json.dumps(str(project))}, text = {json.dumps(PROMPT)}
        const args = {{ command: "make" }}, output = "error: no rule", metadata = {{ exit: 2 }}
        {turn}
        console.log(JSON.stringify(sent))
    """
    process = subprocess.run(
        ["node", "--input-type=module"], input=script, capture_output=True, encoding="utf-8", timeout=120
    )
    assert (process.returncode, process.stderr) == (0, "")
    return json.loads(process.stdout)


@versions
def test_a_turn_is_briefed_reminded_and_captured(plugin, turn, memory, root):
    memory.write(
        "Indents", "Use three spaces.", memory_type="preference", subject="style", source="user-stated"
    )
    memory.write(
        "Invoice exporter", "The invoice exporter rounds as the auditors asked.", source="user-stated"
    )
    memory.write("Locks", "Never edit a.lock by hand.", source="user-stated")
    sent = play(plugin, turn)
    assert "Never edit a.lock by hand." in sent["advised"]
    assert len(sent["system"]) == 1
    assert "three spaces" in str(sent["system"])
    assert "no rule" not in str(sent["system"])
    assert "no rule" in str(sent["later"])
    assert "as the auditors asked" in sent["parts"][1]["text"]
    (session,) = (file.read_text("utf-8") for file in root.glob("sessions/**/*.md"))
    for line in (f"user: {PROMPT}", "failed: make\nerror: no rule", "assistant: Half to even."):
        assert line in session
    assert "Explore" not in session


@versions
@pytest.mark.parametrize(
    "command",
    [
        ["/no/such/uams"],
        ["node", "-e", "console.log('junk')"],
        ["node", "-e", "setTimeout(() => {}, 600000)"],
    ],
    ids=["gone", "junk", "stuck"],
)
def test_a_hook_that_fails_changes_nothing(plugin, turn, command):
    lines = plugin.read_text("utf-8").replace("DEADLINE_MS = 10000", "DEADLINE_MS = 150").splitlines()
    lines = [f"const COMMAND = {json.dumps(command)}" if "const COMMAND" in line else line for line in lines]
    plugin.write_text("\n".join(lines), "utf-8")
    sent = play(plugin, turn)
    assert [part["text"] for part in sent["parts"]] == [PROMPT]
    assert sent["system"] in ([], ["You code."])


def test_the_call_of_the_tool_that_pauses_reaches_the_hook(plugin):
    turn = """
        let after
        const hook = (name, handler) => name === "execute.after" && (after = handler)
        const session = { hook, get: async () => ({}) }
        await plugin.setup({ location: { directory }, session, tool: { hook } })
        await after({ tool: "uams_uams_pause", sessionID: "s", input: {}, status: "completed" })
        const sent = null
    """
    play(plugin, turn)
    assert [pause.session for pause in pauses.read()] == ["s"]
