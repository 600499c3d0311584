// Written by `nests init`, and removed by `nests uninstall`.
// It hands what OpenCode sees to `nests hook opencode`, and does nothing where
// Nests is not installed. OpenCode 1 calls `server`, and OpenCode 2 `setup`.
import { spawn } from "node:child_process";

const SHELLS = ["bash", "shell"];
const EDITORS = ["write", "edit", "patch", "apply_patch"];
const RECORDED = [...SHELLS, ...EDITORS, "todowrite", "question"];

// The user's copy of this file and a project's may both be loaded.
const owners = (globalThis[Symbol.for("nests.owners")] ??= new Map());

// Resolves to the hook's answer, and never rejects.
function hook(payload) {
  return new Promise((resolve, reject) => {
    // Detached, since a failed `opencode run` ends its process group at once.
    const child = spawn("nests", ["hook", "opencode"], {
      detached: process.platform !== "win32",
      stdio: ["pipe", "pipe", "ignore"],
      windowsHide: true,
    });
    const timer = setTimeout(() => child.kill(), 60_000).unref();
    child.on("exit", () => clearTimeout(timer));
    let answer = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (answer += text));
    child.on("close", () => resolve(answer)).on("error", reject);
    child.stdin.on("error", reject);
    child.stdin.end(JSON.stringify(payload));
  })
    .then(JSON.parse)
    .catch(() => ({}));
}

// The sessions of one folder, in the terms that both versions share.
class Recorder {
  sessions = new Map();
  queue = Promise.resolve();

  static in(cwd) {
    if (!owners.has(cwd)) owners.set(cwd, import.meta.url);
    return owners.get(cwd) === import.meta.url ? new Recorder(cwd) : null;
  }

  constructor(cwd) {
    this.cwd = cwd;
  }

  async close() {
    await this.queue;
    owners.delete(this.cwd);
  }

  session(id) {
    if (!this.sessions.has(id)) this.sessions.set(id, {});
    return this.sessions.get(id);
  }

  // One at a time, so that Nests hears things in the order they happened.
  send(id, event, fields) {
    const { parent, agent } = this.session(id);
    const payload = {
      hook_event_name: event,
      cwd: this.cwd,
      session_id: parent ?? id,
      ...(parent && { agent_id: id, agent_type: agent }),
      ...fields,
    };
    return (this.queue = this.queue.then(() => hook(payload)));
  }

  // What to add to the system prompt of each request.
  async context(id) {
    const session = this.session(id);
    if (session.parent) return [];
    session.start ??= this.send(id, "SessionStart");
    const { additionalContext } = await session.start;
    return [additionalContext, session.note].filter(Boolean);
  }

  async prompt(id, prompt) {
    const session = this.session(id);
    session.wasSentBack = false;
    if (session.parent) return;
    await this.context(id);
    const answer = await this.send(id, "Prompt", { prompt });
    session.note = answer.additionalContext;
  }

  // Leaving the plan agent is how a user approves its last message.
  async agent(id, agent) {
    const session = this.session(id);
    const isApproved = session.agent === "plan" && agent !== "plan";
    session.agent = agent;
    if (isApproved) await this.send(id, "Plan", { plan: session.lastWords });
  }

  async before(id, call, tool, input) {
    if (!SHELLS.includes(tool)) return;
    const fields = { tool_use_id: call, tool_name: tool, tool_input: input };
    await this.send(id, "BeforeTool", fields);
  }

  async after(id, call, tool, input, output, metadata) {
    this.session(id).words = undefined;
    if (!RECORDED.includes(tool)) return;
    const fields = { tool_use_id: call, tool_name: tool, tool_input: input };
    await this.send(id, "AfterTool", { ...fields, output, metadata });
  }

  // Resolves to the reason why the agent has to go on, if there is one.
  async stop(id) {
    const session = this.session(id);
    session.lastWords = session.words;
    session.words = undefined;
    const event = session.parent ? "SubagentStop" : "Stop";
    const { reason } = await this.send(id, event, {
      last_assistant_message: session.lastWords,
      stop_hook_active: session.wasSentBack,
    });
    session.wasSentBack ||= Boolean(reason);
    return reason;
  }

  async compacted(id, summary) {
    const session = this.session(id);
    session.words = undefined;
    if (!session.parent) await this.send(id, "PostCompact", { summary });
  }

  async fail(id, error) {
    if (!this.session(id).parent) await this.send(id, "StopFailure", { error });
  }
}

async function server({ directory }) {
  const nests = Recorder.in(directory);
  if (!nests) return {};
  const busy = new Set();
  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((it) => it.type === "text" && !it.synthetic);
      busy.add(sessionID);
      await nests.agent(sessionID, message.agent);
      await nests.prompt(sessionID, typed.map((it) => it.text).join("\n"));
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (sessionID) system.push(...(await nests.context(sessionID)));
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      nests.session(sessionID).words = text;
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      await nests.send(sessionID, "PreCompact");
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = sessionID;
    },
    "tool.execute.before": (it, { args }) =>
      nests.before(it.sessionID, it.callID, it.tool, args),
    "tool.execute.after": (it, result) => {
      const { sessionID, callID, tool, args } = it;
      const { output, metadata } = result ?? {};
      return nests.after(sessionID, callID, tool, args, output, metadata);
    },
    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID;
      if (type === "session.created") {
        nests.session(properties.info.id).parent = properties.info.parentID;
      } else if (type === "session.compacted") {
        await nests.compacted(id, nests.session(id).words);
      } else if (type === "session.error" && busy.delete(id)) {
        await nests.fail(id, properties.error);
      } else if (type === "session.idle" && busy.delete(id)) {
        await nests.stop(id);
      }
    },
    dispose: () => nests.close(),
  };
}

async function setup(ctx) {
  // OpenCode 1 calls this too, with no location.
  const nests = ctx.location && Recorder.in(ctx.location.directory);
  if (!nests) return;
  await ctx.session.hook("prompt", async ({ sessionID, prompt }) => {
    const { parentID } = await ctx.session.get({ sessionID });
    nests.session(sessionID).parent = parentID;
    await nests.prompt(sessionID, prompt.text);
  });
  await ctx.session.hook("context", async ({ sessionID, agent, system }) => {
    await nests.agent(sessionID, agent);
    for (const text of await nests.context(sessionID)) {
      system.push({ type: "text", text });
    }
  });
  await ctx.session.hook("compaction", async ({ sessionID }) => {
    await nests.send(sessionID, "PreCompact");
  });
  await ctx.session.hook("experimental.idle", async ({ sessionID }) => {
    const text = await nests.stop(sessionID);
    if (text) await ctx.session.synthetic({ sessionID, text });
  });
  await ctx.tool.hook("execute.before", (it) =>
    nests.before(it.sessionID, it.id, it.tool, it.input),
  );
  await ctx.tool.hook("execute.after", async (it) => {
    if (it.status !== "completed") return;
    const { content, metadata } = it.result;
    const output = content?.[0]?.text;
    await nests.after(it.sessionID, it.id, it.tool, it.input, output, metadata);
  });
  const listening = new AbortController();
  const events = ctx.event.subscribe({ signal: listening.signal });
  listen(nests, events).catch(() => {});
  return () => {
    listening.abort();
    return nests.close();
  };
}

async function listen(nests, events) {
  for await (const { type, data } of events) {
    // The sessions of other folders are heard here too.
    const id = data?.sessionID;
    if (!nests.sessions.has(id)) continue;
    const metadata = data.item?.payload?.metadata;
    if (type === "session.text.ended") {
      nests.session(id).words = data.text;
    } else if (type === "session.compaction.ended") {
      nests.compacted(id, data.text);
    } else if (type === "session.execution.failed") {
      nests.fail(id, data.error);
    } else if (type === "session.execution.interrupted") {
      nests.fail(id, { type: "aborted" });
    } else if (type === "session.inbox.enqueued" && metadata?.shellID) {
      nests.send(id, "ShellEnd", { metadata });
    }
  }
}

export default { id: "nests", server, setup };
