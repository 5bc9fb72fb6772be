// Written by `uams install`, which may replace it.
// Passes OpenCode's events to `uams hook` in the shape of Claude Code's, and gives the model what it answers.
// No error and no delay of ours may reach OpenCode.
import { spawn } from "node:child_process"

const COMMAND = ["uams", "hook"]
const DEADLINE_MS = 10000
const MOST_SESSIONS = 200
const MOST_OUTPUT = 20000

/** Resolves to the text for the model, which is empty whenever anything goes wrong. */
function callHook(payload) {
  return new Promise((resolve) => {
    // Detached, so that the last answer is saved though `opencode run` ends at once.
    const child = spawn(COMMAND[0], COMMAND.slice(1), {
      stdio: ["pipe", "pipe", "ignore"],
      detached: process.platform !== "win32",
      windowsHide: true,
    })
    let printed = ""
    const timer = setTimeout(() => {
      resolve("")
      child.kill("SIGKILL")
    }, DEADLINE_MS)
    const finish = () => {
      clearTimeout(timer)
      try {
        resolve(String(JSON.parse(printed).hookSpecificOutput.additionalContext ?? ""))
      } catch {
        resolve("")
      }
    }
    child.on("error", finish).on("close", finish)
    child.stdout.on("data", (data) => (printed += data))
    child.stdin.on("error", () => {}).end(JSON.stringify(payload))
  }).catch(() => "")
}

const guarded =
  (handler) =>
  async (...given) => {
    try {
      await handler(...given)
    } catch {}
  }

const textOf = (parts) =>
  parts
    .filter((part) => part.type === "text" && !part.synthetic)
    .map((part) => part.text)
    .join("\n")

class Session {
  source = "startup"
  turn = ""
  answer = ""
  reminders = new Map()

  constructor(id, folder, parent) {
    Object.assign(this, { id, folder, parent })
  }

  send(name, fields) {
    if (this.parent) return this.parent.send(name, { agent_id: this.id, ...fields })
    return callHook({ hook_event_name: name, session_id: this.id, cwd: this.folder, ...fields })
  }

  /** Asked for once, and again after compaction. */
  brief() {
    return (this.briefing ??= this.send(this.parent ? "SubagentStart" : "SessionStart", { source: this.source }))
  }

  compacted() {
    Object.assign(this, { briefing: undefined, source: "compact", answer: "" })
  }

  async prompted(prompt, id) {
    if (!prompt) return ""
    Object.assign(this, { turn: id, answer: "" })
    if (this.parent) return ""
    await this.brief()
    return this.send("UserPromptSubmit", { prompt, prompt_id: id })
  }

  /** Resolves to the fix for a command's error, or the rule on a file. */
  async usedTool(name, id, input, { output, exit, error, answers }) {
    if (!/^(bash|shell|read|edit|write|multiedit|patch|apply_patch|todowrite|question|.*uams_pause)$/.test(name)) return
    const replies = answers && { answers: { ...answers } }
    const ending = error
      ? { error }
      : { tool_response: { output: String(output ?? "").slice(-MOST_OUTPUT), exit_code: exit, ...replies } }
    const fields = { tool_name: name, tool_use_id: id, tool_input: input, ...ending }
    return this.send(error ? "PostToolUseFailure" : "PostToolUse", fields)
  }

  async finished() {
    const answer = this.answer
    this.answer = ""
    if (answer && !this.parent) await this.send("Stop", { last_assistant_message: answer, prompt_id: this.turn })
  }
}

/** Returns a function from an id to its session. `describe` asks OpenCode for the folder and the parent. */
function sessions(describe) {
  const known = new Map()
  const open = async (id) => {
    const { folder, parentID } = await describe(id)
    return new Session(id, folder, parentID && (await find(parentID)))
  }
  const find = (id) => {
    const session = known.get(id) ?? open(id)
    known.delete(id)
    known.set(id, session)
    if (known.size > MOST_SESSIONS) known.delete(known.keys().next().value)
    return session
  }
  return Object.assign(find, { ifKnown: (id) => known.get(id) })
}

/** Resolves to what `ask` does, or to nothing if it fails or takes long. */
function unlessSlow(ask) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, DEADLINE_MS / 5)
    guarded(async () => resolve(await ask()))().then(() => resolve(clearTimeout(timer)))
  })
}

/** OpenCode 1. */
async function server(given) {
  const find = sessions(async (id) => {
    const info = (await unlessSlow(() => given.client.session.get({ path: { id } })))?.data
    return { folder: info?.directory ?? given.directory, parentID: info?.parentID }
  })
  return {
    "chat.message": guarded(async ({ sessionID }, { message, parts }) => {
      const text = await (await find(sessionID)).prompted(textOf(parts), message.id)
      // Beside the prompt, and not in the system text, so that the provider's cache of the chat holds.
      const id = `${parts.at(-1).id}u`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    }),
    "experimental.chat.system.transform": guarded(async ({ sessionID }, { system }) => {
      const brief = sessionID && (await (await find(sessionID)).brief())
      // Some models refuse a second system message.
      if (brief) system.push([system.pop(), brief].filter(Boolean).join("\n\n"))
    }),
    "tool.execute.after": guarded(async ({ tool, sessionID, callID, args }, result) => {
      const ending = { output: result.output, exit: result.metadata?.exit, answers: result.metadata?.answers }
      const text = await (await find(sessionID)).usedTool(tool, callID, args, ending)
      if (text) result.output += `\n\n${text}`
    }),
    "experimental.text.complete": guarded(async ({ sessionID }, { text }) => {
      ;(await find(sessionID)).answer = text
    }),
    event: guarded(async ({ event }) => {
      if (event.type === "session.idle") await (await find(event.properties.sessionID)).finished()
      if (event.type === "session.compacted") (await find(event.properties.sessionID)).compacted()
    }),
  }
}

/** OpenCode 2. */
async function setup(context) {
  const find = sessions(async (sessionID) => {
    const info = await unlessSlow(() => context.session.get({ sessionID }))
    return { folder: (info?.location ?? context.location).directory, parentID: info?.parentID }
  })
  const onPrompt = async ({ sessionID, messageID, prompt }) => {
    const session = await find(sessionID)
    const text = await session.prompted(prompt.text, messageID)
    if (text) session.reminders.set(messageID, text)
  }
  const onModelCall = async ({ sessionID, system, messages }) => {
    const session = await find(sessionID)
    const brief = await session.brief()
    if (brief) system.push({ type: "text", text: brief })
    messages.forEach((message, at) => {
      const text = session.reminders.get(message.id)
      if (text) messages[at] = { ...message, content: [...message.content, { type: "text", text }] }
    })
  }
  const onTool = async ({ tool, sessionID, id, input, status, result, error }) => {
    const failure = status === "completed" ? undefined : String(error?.message ?? error ?? status)
    const { exit, answers } = result?.metadata ?? {}
    const ending = { output: result?.output?.output, exit, answers, error: failure }
    const session = await find(sessionID)
    const text = await session.usedTool(tool, id, input, ending)
    // It joins the reminders beside the turn's prompt, since a tool's result cannot be added to.
    if (text) session.reminders.set(session.turn, `${session.reminders.get(session.turn) ?? ""}\n${text}`.trim())
  }
  // The event that a compaction has ended comes too late for the next call of the model.
  const onCompaction = async ({ sessionID }) => (await find(sessionID)).compacted()
  const onEvent = guarded(async ({ type, data }) => {
    // Events come from all folders, and each folder has its own copy of this plugin.
    const session = await find.ifKnown(data?.sessionID)
    if (!session) return
    if (type === "session.text.ended") session.answer = data.text
    if (type === "session.execution.succeeded") session.finished()
  })
  const stopping = new AbortController()
  await guarded(async () => {
    await context.session.hook("prompt", guarded(onPrompt))
    await context.session.hook("context", guarded(onModelCall))
    await context.tool.hook("execute.after", guarded(onTool))
    await context.session.hook("compaction", guarded(onCompaction))
  })()
  guarded(async () => {
    for await (const event of context.event.subscribe({ signal: stopping.signal })) await onEvent(event)
  })()
  return () => stopping.abort()
}

export default { id: "uams", server, setup }
