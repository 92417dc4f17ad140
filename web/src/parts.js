// Components that several views share.

import { address, amended, filter, option } from "./address.js";
import { fragment, h } from "./dom.js";
import { number, sentence } from "./words.js";

/** @import { Schemas } from "./api.js" */
/** @import { Child } from "./dom.js" */

export const PAGE = 50;

/**
 * The argument of a view.
 * @typedef {object} Scene
 * @property {string[]} parts The parts of its address.
 * @property {Schemas["Session"]} session
 */

/**
 * @typedef {object} Shown
 * @property {string} title
 * @property {Node} body
 */

/** @type {(scene: Scene) => boolean} */
export function hasManager({ session }) {
  return session.type === "JobManager";
}

/** @type {(scene: Scene) => boolean} */
export function mayAdminister(scene) {
  return hasManager(scene) && scene.session.account?.role === "admin";
}

/** @type {(scene: Scene, owner: string) => boolean} */
export function mayHandle({ session: { account } }, owner) {
  return account?.role === "admin" || account?.user === owner;
}

/** @type {(props: { to: (string | number)[]; children: Child }) => Node} */
export function Link({ to, children }) {
  return h("a", { href: address(`/${to.map(encodeURIComponent).join("/")}`) }, children);
}

/** @type {(props: { trail?: Child; title: string; state?: string; note?: Child; children?: Child }) => Node} */
export function Heading(props) {
  return h(
    "div",
    { class: "heading" },
    h(
      "div",
      {},
      props.trail && h("p", { class: "trail" }, props.trail),
      h(
        "div",
        { class: "title" },
        h("h1", { tabindex: "-1" }, props.title),
        props.state && Badge({ state: props.state }),
      ),
      props.note && h("p", { class: "muted" }, props.note),
    ),
    h("div", { class: "buttons" }, props.children),
  );
}

/** @type {(props: { title: string; tools?: Child; children: Child }) => Node} */
export function Card({ title, tools, children }) {
  return h(
    "section",
    { class: "card", key: title, "aria-label": title },
    h("div", { class: "card-head" }, h("h2", {}, title), tools),
    children,
  );
}

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["ready", "succeeded", "finished", "passed", "default"],
  busy: ["running", "computes"],
  warn: ["queued", "paused", "draining", "short of memory", "waits on I/O", "swaps", "returned", "with errors"],
  bad: ["failed", "lost", "suspect", "does not answer", "stopped by a signal", "damaged"],
};

/** @type {(props: { state: string }) => Node} */
export function Badge({ state }) {
  const tone = Object.keys(TONES).find((it) => TONES[it]?.includes(state));
  return h("span", { class: `badge ${tone ?? ""}` }, state);
}

/** @type {(props: { tone: "busy" | "warn" | "bad"; text: string; children?: Child }) => Node} */
export function Notice({ tone, text, children }) {
  return h("div", { class: `notice ${tone}` }, h("p", { class: "text" }, sentence(text)), children);
}

/** @type {(props: { children: Child }) => Node} */
export function Empty({ children }) {
  return h("p", { class: "empty" }, children);
}

/** @type {(props: { of: [name: string, value: string, note?: string][] }) => Node} */
export function Figures({ of }) {
  return h(
    "dl",
    { class: "figures" },
    of.map(([name, value, note]) =>
      h("div", {}, h("dt", {}, name), h("dd", {}, value || "–", " ", note && h("small", {}, note))),
    ),
  );
}

/**
 * The keys of `shares` are the CSS classes that colour them.
 * @type {(props: { shares: Record<string, number>; total: number; text: Child }) => Node}
 */
export function Meter({ shares, total, text }) {
  /** @type {(part: number) => number} */
  const width = (part) => (part > 0 ? Math.min(100, Math.max(1, (100 * part) / total)) : 0);
  return h(
    "div",
    { class: "meter" },
    total > 0 &&
      h(
        "div",
        { class: "track" },
        Object.entries(shares).map(([kind, part]) => h("i", { class: kind, style: `width:${width(part)}%` })),
      ),
    h("small", {}, text),
  );
}

/**
 * @template Row
 * @typedef {[head: string, cell: (row: Row) => Child, kind?: "main" | "wide" | "figure" | "tools"]} Column
 */

/**
 * @template Row
 * @param {{ rows: Row[]; columns: Column<Row>[]; id: (row: Row) => string | number; empty: Child }} props
 * @returns {Node}
 */
export function Table(props) {
  const { rows, columns, id, empty } = props;
  if (rows.length === 0) return Empty({ children: empty });
  return h(
    "table",
    { class: "list" },
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        columns.map(([head, , kind]) =>
          h("th", { class: kind }, kind === "tools" ? h("span", { class: "unseen" }, head) : head),
        ),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map((row) =>
        h(
          "tr",
          { key: id(row) },
          columns.map(([head, cell, kind]) => h("td", { class: kind, "data-head": head }, cell(row))),
        ),
      ),
    ),
  );
}

/** @type {(props: { total: number }) => Node} */
export function Pager({ total }) {
  const first = Number(option("offset"));
  if (total <= PAGE && first === 0) return fragment();
  const last = Math.max(0, Math.ceil(total / PAGE) - 1) * PAGE;
  /** @type {(name: string, offset: number) => Node} */
  const step = (name, offset) =>
    offset === first
      ? h("span", { class: "muted" }, name)
      : h("a", { key: name, href: amended({ offset: offset || null }) }, name);
  return h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    h(
      "span",
      { class: "muted" },
      number(Math.min(total, first + 1)),
      " to ",
      number(Math.min(total, first + PAGE)),
      " of ",
      number(total),
    ),
    step("First", 0),
    step("Previous", Math.min(last, Math.max(0, first - PAGE))),
    step("Next", Math.min(last, first + PAGE)),
    step("Last", last),
  );
}

/** @type {(props: { label: string }) => Node} */
export function Search({ label }) {
  /** @type {(event: Event) => void} */
  const search = (event) => filter({ search: /** @type {HTMLInputElement} */ (event.target).value });
  return h("input", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    value: option("search"),
    oninput: search,
  });
}

/** @type {(props: { states: string[] }) => Node} */
export function StateFilter({ states }) {
  return h(
    "nav",
    { class: "choices", "aria-label": "State" },
    ["", ...states].map((state) =>
      h(
        "a",
        { href: amended({ state, offset: null }), "aria-current": option("state") === state && "true" },
        sentence(state || "all"),
      ),
    ),
  );
}

/** @type {(frame: Schemas["Frame"]) => string} */
export function place({ file, line }) {
  return file ? `${file.split("/").pop()}:${line}` : `line ${line}`;
}

/** @type {(props: { frames: Schemas["Frame"][] }) => Node} */
export function Stack({ frames }) {
  return h(
    "ol",
    { class: "stack" },
    frames.map((frame) =>
      h("li", { title: frame.file }, place(frame), " ", h("span", { class: "muted" }, "in"), " ", frame.name),
    ),
  );
}
