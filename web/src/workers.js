// The table of what workers do.

import { fragment } from "./dom.js";
import { Badge, Link, place, Table } from "./parts.js";
import { duration, size } from "./words.js";

/** @import { Schemas } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Column } from "./parts.js" */

/** @typedef {Schemas["Worker"]} Worker */

/** @type {(worker: Worker) => string} */
export function memoryOf({ process, memory, trend }) {
  return process === null ? "" : size(memory) + (trend === "steady" ? "" : `, ${trend}`);
}

/** @type {(props: { worker: Worker; namesTask: boolean }) => Node} */
function Work({ worker, namesTask }) {
  const { job, task, work, command, stack } = worker;
  const hasTask = namesTask && job !== null && task !== null;
  const words = [
    hasTask && work === "a task" ? "" : work,
    stack[0] && `at ${place(stack[0])}`,
    command && `in '${command}'`,
  ];
  return fragment(
    hasTask && [Link({ to: ["jobs", job, "tasks", task], children: `Task ${job}.${task}` }), " "],
    words.filter(Boolean).join(" "),
  );
}

/**
 * @param {{ rows: Worker[]; namesTask: boolean; empty: string; tools?: (worker: Worker) => Child }} props
 * @returns {Node}
 */
export function Workers(props) {
  /** @type {(worker: Worker, text: string) => string} */
  const ifBusy = (worker, text) => (worker.state === "idle" ? "" : text);
  /** @type {Column<Worker>[]} */
  const columns = [
    ["Worker", (it) => it.worker, "main"],
    ["Node", (it) => Link({ to: ["nodes", it.node], children: it.node })],
    ["State", (it) => Badge({ state: it.state })],
    ["Works on", (it) => Work({ worker: it, namesTask: props.namesTask }), "wide"],
    ["For", (it) => (it.seconds > 0 ? duration(it.seconds) : ""), "figure"],
    ["CPU", (it) => ifBusy(it, `${it.cpu_percent}%`), "figure"],
    ["Memory", memoryOf, "figure"],
  ];
  if (props.tools) columns.push(["Actions", props.tools, "tools"]);
  return Table({ rows: props.rows, columns, id: (it) => `${it.node} ${it.worker}`, empty: props.empty });
}
