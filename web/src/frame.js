// The header above every view: the cluster, the sections, the user and the theme.

import { address, go, refresh } from "./address.js";
import { h } from "./dom.js";

/** @import { Schemas } from "./api.js" */

/** @type {[name: string, path: string, isOwners?: boolean][]} */
const SECTIONS = [
  ["Cluster", "/"],
  ["Jobs", "/jobs"],
  ["Pools", "/pools"],
  ["Tests", "/tests", true],
  ["Profiles", "/profiles", true],
];

/**
 * The user's choice, or else the system's.
 * @type {() => string}
 */
export function theme() {
  return localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
}

/** @type {(props: { session?: Schemas["Session"] }) => Node} */
export function Header({ session }) {
  const first = `/${location.pathname.split("/")[1]}`;
  const section = SECTIONS.some(([, path]) => path === first) ? first : "/";
  /** @type {(event: Event) => void} */
  const choose = (event) => go(address(section, { cluster: /** @type {HTMLSelectElement} */ (event.target).value }));
  const other = theme() === "dark" ? "light" : "dark";
  const switchTheme = () => {
    localStorage.setItem("theme", other);
    refresh();
  };
  return h(
    "header",
    {},
    h(
      "a",
      { class: "brand", href: address("/") },
      h("img", { src: "/icon.svg", alt: "", width: "24", height: "24" }),
      " parhive",
    ),
    session &&
      h(
        "select",
        { "aria-label": "Cluster", onchange: choose },
        session.clusters.map((name) =>
          h("option", { key: `${name} ${name === session.cluster}`, selected: name === session.cluster }, name),
        ),
      ),
    h(
      "nav",
      { "aria-label": "Sections" },
      SECTIONS.filter(([, , isOwners]) => !isOwners || session?.is_owner !== false).map(([name, path]) =>
        h("a", { href: address(path), "aria-current": path === section && "page" }, name),
      ),
    ),
    h(
      "span",
      { class: "account muted" },
      session?.account &&
        (session.type === "JobManager" ? `${session.account.user} (${session.account.role})` : session.account.user),
    ),
    h(
      "button",
      {
        type: "button",
        class: "quiet",
        "aria-label": `Use the ${other} theme`,
        title: `Use the ${other} theme`,
        onclick: switchTheme,
      },
      h(
        "svg",
        { viewBox: "0 0 16 16", width: "16", height: "16", "aria-hidden": "true" },
        h("path", {
          d: "M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1zm0 1.5a5.5 5.5 0 0 1 0 11z",
          fill: "currentColor",
          "fill-rule": "evenodd",
        }),
      ),
    ),
  );
}
