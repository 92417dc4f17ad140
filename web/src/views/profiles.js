// The list of profiles, and the editor of one.

import { ask, Button, confirm, perform } from "../actions.js";
import { address, go } from "../address.js";
import { call, get } from "../api.js";
import { fragment, h } from "../dom.js";
import { Badge, Card, Heading, Link, Notice, Table } from "../parts.js";

/** @import { Schemas } from "../api.js" */
/** @import { Scene, Shown } from "../parts.js" */

/** @typedef {Schemas["Profile"]} Profile */

/** @type {(name: string, text: string) => Promise<string>} */
async function add(name, text) {
  const made = await call("post", "/profiles", {}, { name, text });
  go(address(`/profiles/${encodeURIComponent(made.name)}`));
  return `The profile ${made.name} is saved.`;
}

/** @type {(types: Schemas["ProfileType"][]) => Promise<string | undefined>} */
async function create(types) {
  const offered = types.filter((it) => !["JobManager", "Allocation"].includes(it.name));
  const body = fragment(
    h("label", {}, "Name ", h("input", { name: "name", required: true })),
    h(
      "label",
      {},
      "Type",
      h(
        "select",
        { name: "type" },
        offered.map((it) => h("option", {}, it.name)),
      ),
    ),
    h(
      "p",
      { class: "muted" },
      "A job manager's profile comes from its admin's ticket: ",
      h("code", {}, "parhive join -"),
    ),
  );
  const answer = await ask({ title: "New profile", body, verb: "Create" });
  return answer ? add(String(answer.get("name")), `version = 1\nType = "${answer.get("type")}"\n`) : undefined;
}

/** @type {() => Promise<string | undefined>} */
async function importFile() {
  const body = fragment(
    h("label", {}, "File ", h("input", { type: "file", name: "file", accept: ".toml", required: true })),
    h("label", {}, "Name ", h("input", { name: "name", placeholder: "as the file" })),
  );
  const answer = await ask({ title: "Import a profile", body, verb: "Import" });
  const file = answer?.get("file");
  if (!(file instanceof File)) return;
  return add(String(answer?.get("name") || file.name.replace(/\.toml$/i, "")), await file.text());
}

/** @type {(profile: string) => Promise<void>} */
async function exportFile(profile) {
  const { text, warnings } = await get("/profiles/{profile}/export", { profile });
  const href = URL.createObjectURL(new Blob([text], { type: "application/toml" }));
  Object.assign(document.createElement("a"), { href, download: `${profile}.toml` }).click();
  URL.revokeObjectURL(href);
  if (warnings.length > 0)
    await ask({ title: "Exported in part", body: warnings.map((it) => Notice({ tone: "warn", text: it })) });
}

/** @type {(cluster: string) => Promise<void>} */
async function validate(cluster) {
  await call("post", "/tests", { cluster });
  go(address("/tests", { cluster }));
}

/** @type {(profile: string, shown: string) => Promise<string | undefined>} */
async function remove(profile, shown) {
  if (
    !(await confirm(`Delete ${profile}?`, "Its file is removed. Its jobs stay where they are.", "Delete the profile"))
  )
    return;
  await call("delete", "/profiles/{profile}", { profile });
  go(address("/profiles", profile === shown ? { cluster: "local" } : {}));
  return `The profile ${profile} is deleted.`;
}

/** @type {(props: { profile: Profile; scene: Scene }) => Node} */
function Controls({ profile: { name, error, is_default, is_own }, scene }) {
  const makeDefault = () => call("post", "/profiles/{profile}/default", { profile: name });
  return fragment(
    !error && [
      !is_default && Button({ label: "Make default", about: name, action: makeDefault }),
      Button({ label: "Validate", about: name, action: () => validate(name) }),
      Button({ label: "Export", about: name, action: () => exportFile(name) }),
    ],
    is_own &&
      Button({ label: "Delete", about: name, kind: "risky", action: () => remove(name, scene.session.cluster) }),
  );
}

/** @type {(profile: Profile) => string} */
function origin({ is_own, file }) {
  if (file === null) return "Built in";
  return is_own ? "Yours" : "The site's";
}

/** @type {(scene: Scene) => Promise<Shown>} */
export async function profilesView(scene) {
  const { items, types } = await get("/profiles");
  const body = fragment(
    Heading({
      title: "Profiles",
      note: "The clusters that you know. Only you see these.",
      children: [
        Button({ label: "Import", action: importFile }),
        Button({ label: "New profile", kind: "primary", action: () => create(types) }),
      ],
    }),
    h(
      "section",
      { class: "card", "aria-label": "Profiles" },
      Table({
        rows: items,
        id: (it) => it.name,
        empty: "There is no profile.",
        columns: [
          [
            "Profile",
            (it) => [
              Link({ to: ["profiles", it.name], children: it.name }),
              " ",
              it.is_default && Badge({ state: "default" }),
            ],
            "main",
          ],
          ["Type", (it) => it.type ?? Badge({ state: "damaged" })],
          ["Origin", origin],
          ["Actions", (it) => Controls({ profile: it, scene }), "tools"],
        ],
      }),
    ),
  );
  return { title: "Profiles", body };
}

/** @type {(scene: Scene) => Promise<Shown>} */
export async function profileView(scene) {
  const [profile, { types }] = await Promise.all([
    get("/profiles/{profile}", { profile: scene.parts[0] }),
    get("/profiles"),
  ]);
  const { name, file } = profile;
  /** @type {(event: Event) => void} */
  const save = (event) => {
    event.preventDefault();
    const text = new FormData(/** @type {HTMLFormElement} */ (event.target)).get("text");
    perform(() =>
      call("put", "/profiles/{profile}", { profile: name }, { text }).then(() => `The profile ${name} is saved.`),
    );
  };
  const keys = types.find((it) => it.name === profile.type)?.keys ?? [];
  const body = fragment(
    Heading({
      trail: Link({ to: ["profiles"], children: "Profiles" }),
      title: name,
      state: profile.is_default ? "default" : undefined,
      note: profile.is_own ? file : `${origin(profile)}. Saving makes a copy of your own.`,
      children: Controls({ profile, scene }),
    }),
    profile.error && Notice({ tone: "bad", text: profile.error }),
    Card({
      title: "Settings",
      tools: h("span", { class: "muted" }, "TOML, checked as you save"),
      children: h(
        "form",
        { class: "editor", onsubmit: save },
        h(
          "textarea",
          { name: "text", "aria-label": "The profile's text", rows: "14", spellcheck: "false" },
          profile.text,
        ),
        h(
          "p",
          { class: "keys" },
          keys.length > 0 && h("span", { class: "muted" }, "Keys of this type:"),
          keys.map((key) => h("code", {}, key)),
        ),
        h("button", { type: "submit", class: "primary" }, "Save"),
      ),
    }),
  );
  return { title: name, body };
}
