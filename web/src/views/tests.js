// The Tests view: the doctor's stages, and which node reaches which.

import { Button } from "../actions.js";
import { call, get } from "../api.js";
import { fragment, h } from "../dom.js";
import { Badge, Card, Empty, Heading, Notice } from "../parts.js";
import { sentence, time } from "../words.js";

/** @import { Schemas } from "../api.js" */
/** @import { Scene, Shown } from "../parts.js" */

/** A larger cluster shows the nodes with a failure first. */
const MAX_NODES = 24;

/** @type {(props: { links: Schemas["Link"][] }) => Node} */
function Matrix({ links }) {
  /** @type {(some: Schemas["Link"][]) => string[]} */
  const ends = (some) => some.flatMap((it) => [it.from, it.to]);
  const all = [...new Set([...ends(links.filter((it) => !it.reached)), ...ends(links)])];
  const nodes = all.slice(0, MAX_NODES).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const outcomes = new Map(links.map((it) => [`${it.from}/${it.to}`, it.reached]));
  /** @type {(from: string, to: string) => Node} */
  const cell = (from, to) => {
    const reached = outcomes.get(`${from}/${to}`);
    if (reached === undefined) return h("td", { title: "not tried" }, "·");
    return h(
      "td",
      { class: reached ? "good" : "bad", "aria-label": `${from} ${reached ? "reaches" : "cannot reach"} ${to}` },
      reached ? "✓" : "✕",
    );
  };
  return Card({
    title: "Node to node",
    tools:
      all.length > nodes.length &&
      h("span", { class: "muted" }, nodes.length, " of ", all.length, " nodes, failures first"),
    children: h(
      "div",
      { class: "scroller", tabindex: "0" },
      h(
        "table",
        { class: "matrix" },
        h(
          "tr",
          {},
          h("th", {}, "From \\ to"),
          nodes.map((to) => h("th", { scope: "col" }, to)),
        ),
        nodes.map((from) =>
          h(
            "tr",
            {},
            h("th", { scope: "row" }, from),
            nodes.map((to) => cell(from, to)),
          ),
        ),
      ),
    ),
  });
}

/** @type {(props: { stage: Schemas["Stage"] }) => Node} */
function Stage({ stage }) {
  return h(
    "li",
    {},
    Badge({ state: stage.passed ? "passed" : "failed" }),
    h("strong", {}, stage.stage),
    h("span", { class: "muted" }, stage.summary),
    stage.failures.map((text) => Notice({ tone: "bad", text })),
    stage.notes.map((text) => h("p", { class: "advice muted" }, text)),
  );
}

/** @type {(scene: Scene) => Promise<Shown>} */
export async function testsView({ session }) {
  const { state, started, stages, error } = await get("/tests");
  const links = stages.flatMap((it) => it.links);
  const note = started ? `Of ${session.cluster}, started ${time(started)}` : `Of ${session.cluster}`;
  const body = fragment(
    Heading({
      title: "Tests",
      state: started ? state : undefined,
      note,
      children:
        state !== "running" &&
        Button({ label: "Run the tests", kind: "primary", action: () => call("post", "/tests") }),
    }),
    error && Notice({ tone: "bad", text: sentence(error) }),
    Card({
      title: "Stages",
      children: [
        h(
          "ol",
          { class: "stages" },
          stages.map((stage) => Stage({ stage })),
        ),
        state === "running" && Empty({ children: "The next stage is running…" }),
        state === "not run" &&
          Empty({
            children: "The tests check the network, and run a small job, a pool and an spmd block on free workers.",
          }),
      ],
    }),
    links.length > 0 && Matrix({ links }),
  );
  return { title: "Tests", body };
}
