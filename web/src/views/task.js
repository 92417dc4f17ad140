// The view of one task: its attempts, error, output and stack.

import { Button, confirm } from "../actions.js";
import { address } from "../address.js";
import { call, get } from "../api.js";
import { fragment, h } from "../dom.js";
import { Badge, Card, Empty, Figures, Heading, Link, Notice, Stack, Table } from "../parts.js";
import { brief, runningTime, time } from "../words.js";
import { memoryOf } from "../workers.js";

/** @import { Schemas } from "../api.js" */
/** @import { Scene, Shown } from "../parts.js" */

const LONGEST_OUTPUT = 200_000;

/**
 * @typedef {object} Transcript
 * @property {string} address
 * @property {string} cursor
 * @property {number} attempt
 * @property {string} text
 * @property {boolean} isCut
 */

/** @type {Transcript | undefined} */
let transcript;

/**
 * Fetches the task's new output, and appends it to the transcript.
 * @type {(job: number, task: number) => Promise<Transcript>}
 */
async function readOutput(job, task) {
  const own = address(location.pathname);
  const known =
    transcript?.address === own ? transcript : { address: own, cursor: "0", attempt: 1, text: "", isCut: false };
  const { cursor, pieces } = await get("/jobs/{job}/tasks/{task}/output", { job, task, cursor: known.cursor });
  let { attempt, text } = known;
  for (const piece of pieces) {
    if (piece.attempt !== attempt) text += `${text && "\n"}── attempt ${piece.attempt} ──\n`;
    [attempt, text] = [piece.attempt, text + piece.text];
  }
  transcript = {
    address: own,
    cursor,
    attempt,
    text: text.slice(-LONGEST_OUTPUT),
    isCut: known.isCut || text.length > LONGEST_OUTPUT,
  };
  return transcript;
}

/** @type {(task: Schemas["Task"]) => string} */
export function outcomeOf({ state, error }) {
  if (error) return error.identifier === "parhive:task:cancelled" ? "cancelled" : "failed";
  return state === "finished" ? "succeeded" : state;
}

/** @type {(job: number, task: number) => Promise<void>} */
async function cancel(job, task) {
  if (await confirm(`Cancel task ${job}.${task}?`, "It stops now, with all that it has started.", "Cancel the task")) {
    await call("post", "/jobs/{job}/tasks/{task}/cancel", { job, task });
  }
}

/** @type {(props: { worker: Schemas["Worker"] | null }) => Node} */
function Now({ worker }) {
  if (worker === null) return Empty({ children: "Its worker has not reported yet." });
  return fragment(
    h("p", {}, Badge({ state: worker.state }), " ", worker.command && h("code", {}, worker.command)),
    Stack({ frames: worker.stack }),
  );
}

/** @type {(scene: Scene) => Promise<Shown>} */
export async function taskView({ parts }) {
  const task = await get("/jobs/{job}/tasks/{task}", { job: parts[0], task: parts[1] });
  const { job, id, now, error } = task;
  const output = await readOutput(job, id);
  const trail = [Link({ to: ["jobs"], children: "Jobs" }), " / ", Link({ to: ["jobs", job], children: ["Job ", job] })];
  const body = fragment(
    Heading({
      trail,
      title: task.name,
      state: outcomeOf(task),
      note: h("code", {}, task.runs),
      children:
        task.state !== "finished" &&
        Button({ label: "Cancel", about: `task ${id}`, kind: "risky", action: () => cancel(job, id) }),
    }),
    Figures({
      of: [
        ["Worker", task.worker ?? ""],
        ["Time", runningTime(task)],
        now ? ["CPU", `${now.cpu_percent}%`] : ["Started", time(task.started)],
        now ? ["Memory", memoryOf(now)] : ["Attempts", String(task.attempts)],
      ],
    }),
    error &&
      Card({
        title: "Error",
        tools: h("code", { class: "muted" }, error.identifier),
        children: [Notice({ tone: "bad", text: error.message }), Stack({ frames: task.error_stack })],
      }),
    task.state === "running" && Card({ title: "Stack", children: Now({ worker: now }) }),
    Card({
      title: "Output",
      tools: output.isCut && h("span", { class: "muted" }, "Only its end. For all, run: parhive logs ", job, ".", id),
      children: output.text
        ? h("pre", { class: "output", tabindex: "0", "data-tail": true }, output.text)
        : Empty({ children: ["It has printed nothing", task.state !== "finished" && " yet", "."] }),
    }),
    Card({
      title: "Attempts",
      children: Table({
        rows: task.history,
        id: (it) => it.attempt ?? 0,
        empty: "It has not started.",
        columns: [
          ["Attempt", (it) => `Attempt ${it.attempt}`, "main"],
          ["Outcome", (it) => Badge({ state: it.outcome })],
          ["Why", (it) => brief(it.message ?? ""), "wide"],
          ["Worker", (it) => it.worker],
          ["Started", (it) => time(it.started), "figure"],
          ["Time", runningTime, "figure"],
        ],
      }),
    }),
  );
  return { title: `Task ${job}.${id}`, body };
}
