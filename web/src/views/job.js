// The view of one job: its timeline, memory, tasks and log.

import { option } from "../address.js";
import { get } from "../api.js";
import { Chart, Timeline } from "../charts.js";
import { fragment, h } from "../dom.js";
import {
  Badge,
  Card,
  Empty,
  Figures,
  Heading,
  hasManager,
  Link,
  mayHandle,
  Notice,
  Pager,
  StateFilter,
  Table,
} from "../parts.js";
import { brief, number, runningTime, sentence, size, time } from "../words.js";
import { JobControls, stateOf } from "./jobs.js";
import { outcomeOf } from "./task.js";

/** @import { Schemas } from "../api.js" */
/** @import { Scene, Shown } from "../parts.js" */

/** @type {(props: { tasks: Schemas["Tasks"] }) => Node} */
function Tasks({ tasks }) {
  return Card({
    title: "Tasks",
    tools: StateFilter({ states: ["running", "pending", "succeeded", "failed"] }),
    children: [
      Table({
        rows: tasks.items,
        id: (it) => it.id,
        empty: option("state") ? "No task is in that state." : "It has no task.",
        columns: [
          ["Task", (it) => Link({ to: ["jobs", it.job, "tasks", it.id], children: it.name }), "main"],
          ["State", (it) => Badge({ state: outcomeOf(it) })],
          [
            "Runs",
            (it) => [
              h("code", { class: "brief" }, it.runs),
              it.error && h("small", { class: "reason" }, brief(it.error.message)),
            ],
            "wide",
          ],
          ["Worker", (it) => it.worker],
          ["Attempts", (it) => it.attempts || "", "figure"],
          ["Time", runningTime, "figure"],
        ],
      }),
      Pager({ total: tasks.total }),
    ],
  });
}

/** @type {(props: { log: Schemas["Notes"] }) => Node} */
function Log({ log }) {
  const lines = log.items.map((it) => `${time(it.time)} ${it.text}`.trimStart());
  return Card({
    title: "Log",
    tools: log.total > lines.length && h("span", { class: "muted" }, "the last ", lines.length, " lines"),
    children:
      lines.length > 0
        ? h("pre", { class: "output", tabindex: "0" }, lines.join("\n"))
        : Empty({ children: "Nothing unusual has happened." }),
  });
}

/** @type {(job: Schemas["JobDetail"]) => Promise<Node>} */
async function details(job) {
  const words = { job: job.id };
  const [timeline, tasks, log] = await Promise.all([
    get("/jobs/{job}/timeline", words),
    get("/jobs/{job}/tasks", { ...words, state: option("state"), offset: option("offset") }),
    get("/jobs/{job}/log", words),
  ]);
  const series = [
    { name: "All workers", values: job.memory.map((it) => it.total) },
    { name: "The largest", values: job.memory.map((it) => it.largest) },
  ];
  const unmeasured = job.finished
    ? "Memory is measured while the Admin Center runs, and this job was over too soon."
    : "The first figures come a few seconds after a task starts.";
  return fragment(
    Card({ title: "Timeline", children: Timeline({ job: job.id, timeline }) }),
    Card({
      title: "Memory",
      children: Chart({ times: job.memory.map((it) => it.time), series, spell: size, base: 1024, empty: unmeasured }),
    }),
    Tasks({ tasks }),
    Log({ log }),
  );
}

/** @type {(scene: Scene) => Promise<Shown>} */
export async function jobView(scene) {
  const job = await get("/jobs/{job}", { job: scene.parts[0] });
  const { id, owner, tasks } = job;
  const note = [
    `Job ${id} of ${owner}`,
    job.tag,
    job.priority !== 0 && `priority ${job.priority}`,
    job.submitted && `submitted ${time(job.submitted)}`,
  ];
  const body = fragment(
    Heading({
      trail: Link({ to: ["jobs"], children: "Jobs" }),
      title: job.name,
      state: stateOf(job),
      note: note.filter(Boolean).join(" · "),
      children: [
        job.type === "pool" &&
          job.state === "running" &&
          hasManager(scene) &&
          Link({ to: ["pools", id], children: "See the pool" }),
        JobControls({ job, scene }),
      ],
    }),
    job.reason &&
      Notice({ tone: job.state === "running" ? "busy" : "warn", text: `Its next task waits. ${sentence(job.reason)}` }),
    job.error && Notice({ tone: "bad", text: job.error.message }),
    job.left_out.map((text) => Notice({ tone: "warn", text: `It leaves a node out: ${text}.` })),
    Figures({
      of: [
        ["Succeeded", number(tasks.succeeded), `of ${number(tasks.total)}`],
        ["Running", number(tasks.running)],
        ["Failed", number(tasks.failed)],
        ["Time", runningTime(job)],
      ],
    }),
    mayHandle(scene, owner)
      ? await details(job)
      : Empty({ children: ["Only ", owner, " and admins can see its tasks."] }),
  );
  return { title: `Job ${id}`, body };
}
