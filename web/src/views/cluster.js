// The Cluster view: problems, charts and nodes.

import { ask, Button, confirm, toast } from "../actions.js";
import { option } from "../address.js";
import { call, get } from "../api.js";
import { Chart } from "../charts.js";
import { fragment, h } from "../dom.js";
import {
  Badge,
  Card,
  Figures,
  Heading,
  hasManager,
  Link,
  mayAdminister,
  Notice,
  Pager,
  Search,
  Table,
} from "../parts.js";
import { count, number, runningTime } from "../words.js";
import { Cpu, Memory, NodeControls, versions } from "./node.js";

/** @import { Schemas } from "../api.js" */
/** @import { Scene, Shown } from "../parts.js" */

const GATHERING = "The first figures come in a few seconds.";

/** @type {() => Promise<void>} */
async function addNode() {
  const { command, is_for_this_machine_only } = await call("post", "/cluster/invitations");
  const copy = () => navigator.clipboard.writeText(command).then(() => toast("The command is copied."));
  const body = fragment(
    h(
      "p",
      {},
      "Run this on a machine that has Octave and parhive. It holds a password, and works for any number of nodes.",
    ),
    h("pre", { class: "command" }, command),
    is_for_this_machine_only &&
      Notice({
        tone: "warn",
        text: "Only this machine can use it, until you start the job manager with --listen 0.0.0.0",
      }),
    h("button", { type: "button", onclick: copy }, "Copy"),
  );
  await ask({ title: "Add a node", body });
}

/** @type {() => Promise<void>} */
async function pause() {
  if (
    await confirm("Pause the queue?", "Running tasks go on. No other starts, for any user, until you resume.", "Pause")
  ) {
    await call("post", "/cluster/pause");
  }
}

/** @type {(props: { problem: Schemas["Problem"]; scene: Scene }) => Node} */
function Problem({ problem, scene }) {
  const { kind, node, job, task, pool } = problem;
  const forget = () => call("delete", "/nodes/{node}", { node });
  return Notice({
    tone: problem.is_grave ? "bad" : "warn",
    text: problem.message,
    children: [
      node !== null && kind !== "lost node" && Link({ to: ["nodes", node], children: "See the node" }),
      kind === "lost node" && mayAdminister(scene) && Button({ label: "Forget", about: node ?? "", action: forget }),
      job !== null && task !== null && Link({ to: ["jobs", job, "tasks", task], children: "See the task" }),
      job !== null && task === null && Link({ to: ["jobs", job], children: "See the job" }),
      pool !== null && Link({ to: ["pools", pool], children: "See the pool" }),
    ],
  });
}

/** @type {(props: { cluster: Schemas["Cluster"]; scene: Scene }) => Node} */
function Problems({ cluster, scene }) {
  const more = cluster.problem_count - cluster.problems.length;
  return h(
    "section",
    { class: "problems", key: "problems", "aria-label": "Problems" },
    cluster.problems.map((problem) => Problem({ problem, scene })),
    more > 0 && h("p", { class: "muted" }, "And ", count(more, "other problem"), "."),
    cluster.problem_count === 0 && h("p", { class: "notice good" }, "All is well: nothing needs attention."),
  );
}

/** @type {(scene: Scene) => Promise<Shown>} */
export async function clusterView(scene) {
  const [cluster, nodes] = await Promise.all([
    get("/cluster"),
    get("/nodes", { search: option("search"), offset: option("offset") }),
  ]);
  const { history, started, host } = cluster;
  const times = history.map((it) => it.time);
  const noNodes = hasManager(scene)
    ? "No node has joined yet."
    : "None of your jobs or pools is running on a node now.";
  const note = hasManager(scene)
    ? `Job manager on ${host}, up for ${runningTime({ started, finished: null })}`
    : `Your ${scene.session.type === "Local" ? "local" : scene.session.type} jobs, and your pools on ${host}`;
  const body = fragment(
    Heading({
      title: cluster.name,
      state: cluster.state === "running" ? undefined : cluster.state,
      note,
      children: mayAdminister(scene) && [
        cluster.state === "paused"
          ? Button({ label: "Resume the queue", kind: "primary", action: () => call("post", "/cluster/resume") })
          : Button({ label: "Pause the queue", action: pause }),
        Button({ label: "Add a node", action: addNode }),
      ],
    }),
    Problems({ cluster, scene }),
    Figures({
      of: [
        ["Busy workers", number(cluster.busy_workers), `of ${number(cluster.workers)}`],
        ["Running jobs", number(cluster.running_jobs)],
        ["Queued jobs", number(cluster.queued_jobs)],
        ["Waiting tasks", number(cluster.waiting_tasks)],
      ],
    }),
    h(
      "div",
      { class: "pair" },
      Card({
        title: "Throughput",
        tools: h("span", { class: "muted" }, "tasks a second"),
        children: Chart({
          times,
          series: [{ name: "Tasks a second", values: history.map((it) => it.tasks_per_second) }],
          spell: number,
          empty: GATHERING,
        }),
      }),
      Card({
        title: "Queue length",
        tools: h("span", { class: "muted" }, "waiting tasks"),
        children: Chart({
          times,
          series: [{ name: "Waiting tasks", values: history.map((it) => it.waiting_tasks) }],
          spell: number,
          empty: GATHERING,
        }),
      }),
    ),
    Card({
      title: "Nodes",
      tools: Search({ label: "Search nodes" }),
      children: [
        Table({
          rows: nodes.items,
          id: (it) => it.name,
          empty: option("search") ? "No node matches." : noNodes,
          columns: [
            [
              "Node",
              (it) => [Link({ to: ["nodes", it.name], children: it.name }), h("small", {}, versions(it))],
              "main",
            ],
            ["State", (it) => Badge({ state: it.state })],
            ["Workers", (it) => `${it.busy} of ${it.workers} busy`],
            ["CPU", (it) => Cpu({ node: it })],
            ["Memory", (it) => Memory({ node: it })],
            ["Actions", (it) => NodeControls({ node: it, scene }), "tools"],
          ],
        }),
        Pager({ total: nodes.total }),
      ],
    }),
  );
  return { title: "Cluster", body };
}
