// Asking first, and telling how it went.

import { refresh } from "./address";
import { type Child, h } from "./dom";
import { sentence } from "./words";

const TOAST_MS = 4000;

export function toast(text: string, isFailure = false): void {
  const shelf = document.getElementById("toasts");
  const clear = (): void => shelf?.replaceChildren();
  const note = (
    <div class={isFailure ? "toast failure" : "toast"}>
      <span>{sentence(text)}</span>
      <button type="button" class="quiet" aria-label="Dismiss" onclick={clear}>
        ×
      </button>
    </div>
  );
  shelf?.replaceChildren(note);
  if (!isFailure) setTimeout(() => note.parentNode?.removeChild(note), TOAST_MS);
}

interface Question {
  title: string;
  body: Child;
  /** With none, it only informs. */
  verb?: string;
  isDestructive?: boolean;
}

/** Gives the fields of its body, or null if the user backs out. */
export function ask({ title, body, verb, isDestructive }: Question): Promise<FormData | null> {
  const dialog = (
    <dialog aria-labelledby="question">
      <form method="dialog">
        <h2 id="question">{title}</h2>
        {body}
        <div class="buttons">
          <button type="button" autofocus={isDestructive} onclick={() => dialog.close()}>
            {verb ? "Go back" : "Close"}
          </button>
          {verb && (
            <button type="submit" value="yes" class={isDestructive ? "danger" : "primary"}>
              {verb}
            </button>
          )}
        </div>
      </form>
    </dialog>
  ) as HTMLDialogElement;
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

/** What an action gives back, if it is text, is its message of success. */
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

/** `about` tells it from the same button of another row. */
export function Button(props: { label: string; about?: string; kind?: string; action: Action }): Node {
  const { label, about, kind, action } = props;
  return (
    <button
      type="button"
      key={label}
      class={kind}
      aria-label={about && `${label} ${about}`}
      onclick={() => perform(action)}
    >
      {label}
    </button>
  );
}
