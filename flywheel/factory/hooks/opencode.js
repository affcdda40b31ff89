// Written by `flywheel init --hooks`: records this project's opencode sessions in flywheel's ledger.
import { spawnSync } from "node:child_process"

export const FlywheelSession = async ({ directory }) => {
  if (process.env.FLYWHEEL_ATTEMPT) return {} // a worker

  // Synchronous, because opencode exits without waiting for its event handlers. A failure, such as
  // flywheel not being on PATH, must not disturb the session.
  const tell = (hook_event_name, session_id, tool_input) =>
    spawnSync("flywheel", ["hook", "opencode", "--dir", directory], {
      input: JSON.stringify({ hook_event_name, session_id, tool_input }),
      timeout: 30_000,
    })

  const open = new Set()
  const end = (session) => open.delete(session) && tell("SessionEnd", session)
  const endAll = () => [...open].forEach(end)
  process.once("exit", endAll)

  return {
    "chat.message": async ({ sessionID }) => {
      if (open.has(sessionID)) return
      open.add(sessionID)
      tell("SessionStart", sessionID)
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (tool === "bash" && args.command?.includes("flywheel")) {
        tell("PreToolUse", sessionID, { command: args.command })
      }
    },
    event: async ({ event }) => {
      if (event.type === "session.deleted") end(event.properties.info.id)
      if (event.type === "server.instance.disposed") endAll()
    },
    dispose: async () => endAll(),
  }
}
