// The Jobs view: the queue, and the actions on a job.

import { Button, confirm } from "../actions.js";
import { address, amended, go, option } from "../address.js";
import { call, get } from "../api.js";
import { fragment, h } from "../dom.js";
import { Badge, Heading, hasManager, Link, Meter, mayHandle, Pager, Search, StateFilter, Table } from "../parts.js";
import { count, number, runningTime, sentence } from "../words.js";

/** @import { Schemas } from "../api.js" */
/** @import { Scene, Shown } from "../parts.js" */

/** @typedef {Schemas["Job"]} Job */

/** @type {(job: Job) => string} */
export function stateOf({ state, error, tasks }) {
  if (state !== "finished") return state;
  if (error?.identifier === "parhive:task:cancelled") return "cancelled";
  return tasks.failed > 0 ? "with errors" : state;
}

/** @type {(props: { job: Job }) => Node} */
export function Progress({ job }) {
  const { total, succeeded, failed, running } = job.tasks;
  const others = Object.entries({ failed, running }).filter(([, it]) => it > 0);
  const words = [
    `${number(succeeded + failed)} of ${number(total)} done`,
    ...others.map(([name, it]) => `${number(it)} ${name}`),
  ];
  const text = job.type === "pool" && running > 0 ? `holds ${count(running, "worker")}` : words.join(", ");
  return Meter({ shares: { succeeded, failed, running }, total, text });
}

/** @type {(job: Job) => Promise<string | undefined>} */
async function cancel({ id, name }) {
  if (
    !(await confirm(
      `Cancel job ${id}?`,
      `"${name}" stops now. Its finished tasks keep their results.`,
      "Cancel the job",
    ))
  )
    return;
  await call("post", "/jobs/{job}/cancel", { job: id });
  return `Job ${id} is cancelled.`;
}

/** @type {(job: Job) => Promise<string | undefined>} */
async function remove({ id, name }) {
  if (
    !(await confirm(
      `Delete job ${id}?`,
      `"${name}" stops, and its results and output are gone for good.`,
      "Delete the job",
    ))
  )
    return;
  await call("delete", "/jobs/{job}", { job: id });
  if (location.pathname !== "/jobs") go(address("/jobs"));
  return `Job ${id} is deleted.`;
}

/** @type {(job: Job) => Promise<string | undefined>} */
async function retry({ id, tasks }) {
  const consequence = `${sentence(count(tasks.failed, "task"))} will start from the beginning, and may write files again.`;
  if (!(await confirm(`Retry the failed tasks of job ${id}?`, consequence, "Retry"))) return;
  const { job } = await call("post", "/jobs/{job}/retry", { job: id });
  return job === id ? `The failed tasks of job ${id} run again.` : `They run again as job ${job}.`;
}

/** @type {(props: { job: Job; scene: Scene }) => Node} */
export function JobControls({ job, scene }) {
  if (!mayHandle(scene, job.owner)) return fragment();
  const [about, words] = [`job ${job.id}`, { job: job.id }];
  const isActive = job.state === "queued" || job.state === "running";
  const canRetry = job.tasks.failed > 0 && job.type === "independent" && job.submitted !== null;
  return fragment(
    job.state === "queued" &&
      hasManager(scene) && [
        Button({ label: "Promote", about, action: () => call("post", "/jobs/{job}/promote", words) }),
        Button({ label: "Demote", about, action: () => call("post", "/jobs/{job}/demote", words) }),
      ],
    canRetry && Button({ label: "Retry failed", about: `tasks of ${about}`, action: () => retry(job) }),
    isActive && Button({ label: "Cancel", about, kind: "risky", action: () => cancel(job) }),
    (!isActive || location.pathname !== "/jobs") &&
      Button({ label: "Delete", about, kind: "risky", action: () => remove(job) }),
  );
}

/** @type {(props: { job: Job }) => Node} */
function Name({ job: { id, name, reason } }) {
  return fragment(
    h("span", { class: "muted" }, id),
    " ",
    Link({ to: ["jobs", id], children: name }),
    reason && h("small", { class: "reason" }, sentence(reason)),
  );
}

/** @type {(scene: Scene) => Promise<Shown>} */
export async function jobsView(scene) {
  const filters = { state: option("state"), owner: option("owner"), search: option("search") };
  const jobs = await get("/jobs", { ...filters, offset: option("offset") });
  const none = [
    "There is no job yet. Start one with ",
    h("code", {}, "batch"),
    " in Octave, or with ",
    h("code", {}, "parhive submit"),
    ".",
  ];
  const body = fragment(
    Heading({ title: "Jobs", note: "Running jobs come first, and then the queue in its order." }),
    h(
      "section",
      { class: "card", "aria-label": "Jobs" },
      h(
        "div",
        { class: "card-head" },
        StateFilter({ states: ["running", "queued", "finished", "failed"] }),
        filters.owner &&
          h("a", { href: amended({ owner: null, offset: null }) }, "Only ", filters.owner, "'s: show everyone's"),
        Search({ label: "Search jobs" }),
      ),
      Table({
        rows: jobs.items,
        id: (it) => it.id,
        empty: Object.values(filters).some(Boolean) ? "No job matches." : none,
        columns: [
          ["Job", (it) => Name({ job: it }), "main"],
          ["Owner", (it) => h("a", { href: amended({ owner: it.owner, offset: null }) }, it.owner)],
          ["State", (it) => [Badge({ state: stateOf(it) }), it.place !== null && h("small", {}, "place ", it.place)]],
          ["Time", runningTime],
          ["Progress", (it) => Progress({ job: it })],
          ["Actions", (it) => JobControls({ job: it, scene }), "tools"],
        ],
      }),
      Pager({ total: jobs.total }),
    ),
  );
  return { title: "Jobs", body };
}
