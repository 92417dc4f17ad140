// Figures over time, and a job's attempts by worker.

import { address } from "./address.js";
import { h } from "./dom.js";
import { Empty } from "./parts.js";
import { count, duration, time } from "./words.js";

/** @import { Schemas } from "./api.js" */

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {number[]} values
 */

/**
 * The next round figure, which halves to one too.
 * @type {(value: number, base: number) => number}
 */
function ceiling(value, base) {
  const unit = base ** Math.floor(Math.log(Math.max(value, 1)) / Math.log(base));
  const steps = [2, 3, 4, 6, 8, 10, 20, 30, 40, 60, 100, 200, 300, 400, 600, base].filter((step) => step <= base);
  return unit * (steps.find((step) => unit * step >= value) ?? base);
}

/**
 * @param {{ times: string[]; series: Series[]; spell: (value: number) => string; base?: number; empty: string }} props
 * @returns {Node}
 */
export function Chart(props) {
  const { series, spell } = props;
  const times = props.times.map(Date.parse);
  const [first, last] = [times[0] ?? 0, times[times.length - 1] ?? 0];
  if (first === last) return Empty({ children: props.empty });
  const top = ceiling(Math.max(...series.flatMap((it) => it.values)), props.base ?? 10);
  /** @type {(k: number) => number} */
  const x = (k) => (100 * ((times[k] ?? last) - first)) / (last - first);
  /** @type {(values: number[]) => string} */
  const line = (values) =>
    `M${values.map((it, k) => `${x(k).toFixed(2)} ${(100 - (100 * it) / top).toFixed(2)}`).join("L")}`;
  /** @type {(k: number) => string} */
  const reading = (k) => series.map((it) => `${it.name}: ${spell(it.values[k] ?? 0)}`).join(", ");
  return h(
    "figure",
    { class: "chart" },
    h(
      "div",
      { class: "scale" },
      [top, top / 2, 0].map((it) => h("span", {}, spell(it))),
    ),
    h(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": reading(times.length - 1) },
      h("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
      h("path", { class: "area", d: `${line(series[0]?.values ?? [])}V100H0Z` }),
      series.map((it, k) => h("path", { class: `line series${k}`, d: line(it.values) })),
      times
        .slice(1)
        .map((when, k) =>
          h(
            "rect",
            { x: x(k), width: x(k + 1) - x(k), height: "100" },
            h("title", {}, `${time(when)} – ${reading(k + 1)}`),
          ),
        ),
    ),
    h("div", { class: "axis" }, h("span", {}, time(first)), h("span", {}, time(last))),
    series.length > 1 && Legend({ of: series.map((it, k) => [`series${k}`, it.name]) }),
  );
}

/** @type {(props: { of: [kind: string, name: string][] }) => Node} */
function Legend({ of }) {
  return h(
    "div",
    { class: "legend" },
    of.map(([kind, name]) => h("span", {}, h("i", { class: kind }), " ", name)),
  );
}

/** @type {(props: { job: number; timeline: Schemas["Timeline"] }) => Node} */
export function Timeline({ job, timeline: { from, to, lanes } }) {
  if (from === null || to === null) return Empty({ children: "No task has started yet." });
  const seconds = (Date.parse(to) - Date.parse(from)) / 1000;
  /** @type {(it: Schemas["Bar"]) => Node} */
  const bar = (it) => {
    const style = `left:${100 * it.from}%;width:${100 * (it.to - it.from)}%;opacity:${it.state === "failed" ? 1 : 0.25 + 0.75 * it.load}`;
    if (it.task === null) return h("i", { class: it.state, style, title: `${Math.round(100 * it.load)}% busy` });
    const title = `Task ${it.task}, ${it.state}, ${duration(seconds * (it.to - it.from))}`;
    // The table of tasks leads there by keyboard.
    return h(
      "a",
      { class: it.state, style, title, tabindex: "-1", href: address(`/jobs/${job}/tasks/${it.task}`) },
      h("span", { class: "unseen" }, title),
    );
  };
  const isSummed = lanes.some((lane) => lane.bars[0]?.task === null);
  return h(
    "figure",
    { class: lanes.length > 12 ? "timeline dense" : "timeline" },
    lanes.map((lane) => [
      h("span", { class: "name", title: `${lane.name}: ${count(lane.workers, "worker")}` }, lane.name),
      h("div", { class: "lane" }, lane.bars.map(bar)),
    ]),
    h("div", { class: "axis" }, h("span", {}, time(from)), h("span", {}, duration(seconds), " later")),
    Legend({ of: ["succeeded", "running", "failed"].map((it) => [it, it]) }),
    isSummed && h("figcaption", { class: "muted" }, "Tasks are summed up: a paler stretch had fewer busy workers."),
  );
}
