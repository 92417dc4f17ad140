// Confirmation dialogs, toasts, and the buttons that run actions.

import { refresh } from "./address.js";
import { h } from "./dom.js";
import { sentence } from "./words.js";

/** @import { Child } from "./dom.js" */

const TOAST_MS = 4000;

/** @type {(text: string, isFailure?: boolean) => void} */
export function toast(text, isFailure = false) {
  const toasts = document.getElementById("toasts");
  const clear = () => toasts?.replaceChildren();
  const note = h(
    "div",
    { class: isFailure ? "toast failure" : "toast" },
    h("span", {}, sentence(text)),
    h("button", { type: "button", class: "quiet", "aria-label": "Dismiss", onclick: clear }, "×"),
  );
  toasts?.replaceChildren(note);
  if (!isFailure) setTimeout(() => note.parentNode?.removeChild(note), TOAST_MS);
}

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child} body
 * @property {string} [verb] With none, it only informs.
 * @property {boolean} [isDestructive]
 */

/**
 * Shows a dialog. Resolves to the fields of its form, or to null if the user backs out.
 * @type {(question: Question) => Promise<FormData | null>}
 */
export function ask({ title, body, verb, isDestructive }) {
  const dialog = /** @type {HTMLDialogElement} */ (
    h(
      "dialog",
      { "aria-labelledby": "question" },
      h(
        "form",
        { method: "dialog" },
        h("h2", { id: "question" }, title),
        body,
        h(
          "div",
          { class: "buttons" },
          h(
            "button",
            { type: "button", autofocus: isDestructive, onclick: () => dialog.close() },
            verb ? "Go back" : "Close",
          ),
          verb && h("button", { type: "submit", value: "yes", class: isDestructive ? "danger" : "primary" }, verb),
        ),
      ),
    )
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((answer) => {
    dialog.onclose = () => {
      answer(dialog.returnValue === "yes" ? new FormData(/** @type {HTMLFormElement} */ (dialog.firstChild)) : null);
      dialog.remove();
    };
  });
}

/** @type {(title: string, consequence: string, verb: string) => Promise<boolean>} */
export async function confirm(title, consequence, verb) {
  return (await ask({ title, body: h("p", {}, consequence), verb, isDestructive: true })) !== null;
}

/**
 * If an action resolves to a string, that is shown as its message of success.
 * @typedef {() => Promise<unknown>} Action
 */

/** @type {(action: Action) => Promise<void>} */
export async function perform(action) {
  try {
    const message = await action();
    if (typeof message === "string") toast(message);
  } catch (failure) {
    toast(/** @type {Error} */ (failure).message, true);
  }
  refresh();
}

/**
 * `about` lets a screen reader tell this button from the same one in another row.
 * @type {(props: { label: string; about?: string; kind?: string; action: Action }) => Node}
 */
export function Button(props) {
  const { label, about, kind, action } = props;
  return h(
    "button",
    {
      type: "button",
      key: label,
      class: kind,
      "aria-label": about && `${label} ${about}`,
      onclick: () => perform(action),
    },
    label,
  );
}
