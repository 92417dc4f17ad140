// Confirmation dialogs, toasts, and the buttons that run actions.

import { type ComponentChildren, render } from "preact";
import { refresh } from "./address";
import { sentence } from "./words";

const TOAST_MS = 4000;

let toastTimer: number | undefined;

export function toast(text: string, isFailure = false): void {
  const toasts = document.getElementById("toasts") as HTMLElement;
  const clear = (): void => render(null, toasts);
  // A screen reader announces only a new element.
  clear();
  render(
    <div class={isFailure ? "toast failure" : "toast"}>
      <span>{sentence(text)}</span>
      <button type="button" class="quiet" aria-label="Dismiss" onClick={clear}>
        ×
      </button>
    </div>,
    toasts,
  );
  clearTimeout(toastTimer);
  if (!isFailure) toastTimer = setTimeout(clear, TOAST_MS);
}

interface Question {
  title: string;
  body: ComponentChildren;
  /** With none, it only informs. */
  verb?: string;
  isDestructive?: boolean;
}

/** Shows a dialog. Resolves to the fields of its form, or to null if the user backs out. */
export function ask({ title, body, verb, isDestructive }: Question): Promise<FormData | null> {
  const dialog = document.createElement("dialog");
  dialog.setAttribute("aria-labelledby", "question");
  render(
    <form method="dialog">
      <h2 id="question">{title}</h2>
      {body}
      <div class="buttons">
        <button type="button" autofocus={isDestructive} onClick={() => dialog.close()}>
          {verb ? "Go back" : "Close"}
        </button>
        {verb && (
          <button type="submit" value="yes" class={isDestructive ? "danger" : "primary"}>
            {verb}
          </button>
        )}
      </div>
    </form>,
    dialog,
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((answer) => {
    dialog.onclose = () => {
      answer(dialog.returnValue === "yes" ? new FormData(dialog.firstChild as HTMLFormElement) : null);
      dialog.remove();
    };
  });
}

export async function confirm(title: string, consequence: string, verb: string): Promise<boolean> {
  return (await ask({ title, body: <p>{consequence}</p>, verb, isDestructive: true })) !== null;
}

/** If an action resolves to a string, that is shown as its message of success. */
export type Action = () => Promise<unknown>;

export async function perform(action: Action): Promise<void> {
  try {
    const message = await action();
    if (typeof message === "string") toast(message);
  } catch (failure) {
    toast((failure as Error).message, true);
  }
  refresh();
}

/** `about` lets a screen reader tell this button from the same one in another row. */
export function Button(props: { label: string; about?: string; kind?: string; action: Action }): ComponentChildren {
  const { label, about, kind, action } = props;
  return (
    <button
      type="button"
      key={label}
      class={kind}
      aria-label={about && `${label} ${about}`}
      onClick={() => perform(action)}
    >
      {label}
    </button>
  );
}
