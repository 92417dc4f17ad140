// The view of one node and its workers.

import { ask, Button, confirm } from "../actions.js";
import { address, go, option } from "../address.js";
import { call, get } from "../api.js";
import { fragment, h } from "../dom.js";
import { Card, Figures, Heading, Link, Meter, mayAdminister, Notice, Pager } from "../parts.js";
import { count, number, size } from "../words.js";
import { Workers } from "../workers.js";

/** @import { Schemas } from "../api.js" */
/** @import { Child } from "../dom.js" */
/** @import { Scene, Shown } from "../parts.js" */

/** @typedef {Schemas["Node"]} ClusterNode */

/** @type {(clusternode: ClusterNode) => string} */
export function versions({ octave, packages }) {
  return [octave && `Octave ${octave}`, packages.parhive && `parhive ${packages.parhive}`].filter(Boolean).join(", ");
}

/** @type {(props: { node: ClusterNode }) => Node} */
export function Cpu({ node: { cpu_percent, cores } }) {
  const used = number(cpu_percent / 100);
  return Meter({
    shares: { running: cpu_percent },
    total: 100 * cores,
    text: cores ? `${used} of ${count(cores, "core")}` : `${used} cores`,
  });
}

/** @type {(props: { node: ClusterNode }) => Node} */
export function Memory({ node: { used_memory, memory } }) {
  return Meter({
    shares: { running: used_memory },
    total: memory,
    text: size(used_memory) + (memory ? ` of ${size(memory)}` : ""),
  });
}

/** @type {(clusternode: ClusterNode) => Promise<string | undefined>} */
async function resize({ name, size: present }) {
  const body = fragment(
    h("p", {}, "Workers start at once. Those that go first finish their tasks."),
    h(
      "label",
      {},
      "Number of workers ",
      h("input", { type: "number", name: "count", min: "0", max: "4096", required: true, value: present }),
    ),
  );
  const answer = await ask({ title: `Workers of ${name}`, body, verb: "Apply" });
  if (answer === null) return;
  const wanted = Number(answer.get("count"));
  await call("put", "/nodes/{node}/workers", { node: name }, { count: wanted });
  return `The node ${name} goes to ${count(wanted, "worker")}.`;
}

/** @type {(node: string) => Promise<void>} */
async function drain(node) {
  if (await confirm(`Drain ${node}?`, "Its running tasks go on, and it gets no other until you resume it.", "Drain")) {
    await call("post", "/nodes/{node}/drain", { node });
  }
}

/** @type {(node: string) => Promise<void>} */
async function stop(node) {
  if (
    await confirm(
      `Stop ${node}?`,
      "Its tasks start again elsewhere. Only a command on its machine can bring it back.",
      "Stop the node",
    )
  ) {
    await call("delete", "/nodes/{node}", { node });
    go(address("/"));
  }
}

/** @type {(worker: Schemas["Worker"]) => Promise<void>} */
async function stopWorker({ node, worker }) {
  if (await confirm(`Stop ${worker}?`, "If it has a task, that starts again elsewhere.", "Stop the worker")) {
    await call("delete", "/nodes/{node}/workers/{worker}", { node, worker });
  }
}

/** @type {(props: { node: ClusterNode; scene: Scene }) => Node} */
export function NodeControls({ node, scene }) {
  const { name, state } = node;
  if (!mayAdminister(scene) || state === "suspect") return fragment();
  return fragment(
    Button({ label: "Set workers", about: `of ${name}`, action: () => resize(node) }),
    state === "draining"
      ? Button({ label: "Resume", about: name, action: () => call("post", "/nodes/{node}/resume", { node: name }) })
      : Button({ label: "Drain", about: name, action: () => drain(name) }),
  );
}

/** @type {(scene: Scene) => Promise<Shown>} */
export async function nodeView(scene) {
  const words = { node: scene.parts[0] };
  const [node, workers] = await Promise.all([
    get("/nodes/{node}", words),
    get("/workers", { ...words, offset: option("offset") }),
  ]);
  const { name, cores, memory, load, free_memory, tags } = node;
  const note = [`On ${node.host}`, node.address, versions(node), tags.length > 0 && `tags: ${tags.join(", ")}`];
  /** @type {(it: Schemas["Worker"]) => Child} */
  const tools = (it) => Button({ label: "Stop", about: it.worker, kind: "risky", action: () => stopWorker(it) });
  const packages = Object.entries(node.packages).map((it) => it.join(" "));
  const body = fragment(
    Heading({
      trail: Link({ to: [], children: "Cluster" }),
      title: name,
      state: node.state,
      note: note.filter(Boolean).join(" · "),
      children: [
        NodeControls({ node, scene }),
        mayAdminister(scene) && Button({ label: "Stop the node", kind: "risky", action: () => stop(name) }),
      ],
    }),
    node.left_out.map((text) => Notice({ tone: "warn", text })),
    Figures({
      of: [
        ["Cores in use", number(node.cpu_percent / 100), cores ? `of ${cores}` : ""],
        ["Memory in use", size(node.used_memory), memory ? `of ${size(memory)}` : ""],
        ["Machine's load", load === null ? "" : number(load)],
        ["Free memory", free_memory === null ? "" : size(free_memory)],
      ],
    }),
    Card({
      title: "Workers",
      children: [
        Workers({
          rows: workers.items,
          namesTask: true,
          empty: "It has no worker now.",
          tools: mayAdminister(scene) ? tools : undefined,
        }),
        Pager({ total: workers.total }),
      ],
    }),
    packages.length > 0 && Card({ title: "Octave packages", children: h("p", {}, packages.join(", ")) }),
  );
  return { title: name, body };
}
