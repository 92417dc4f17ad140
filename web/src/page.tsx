// Chooses the view for the address, and draws it again each second.

import { type ComponentChildren, render } from "preact";
import { useErrorBoundary, useRef } from "preact/hooks";
import { address, go } from "./address";
import { get, Refusal, type Schemas, takeToken } from "./api";
import { Header, theme } from "./frame";
import { Empty, Heading, Notice, type Scene, type Shown } from "./parts";
import { clusterView } from "./views/cluster";
import { jobView } from "./views/job";
import { jobsView } from "./views/jobs";
import { nodeView } from "./views/node";
import { poolsView, poolView } from "./views/pools";
import { profilesView, profileView } from "./views/profiles";
import { taskView } from "./views/task";
import { testsView } from "./views/tests";
import { sentence, time } from "./words";

const REDRAW_MS = 1000;
const VIEWS: [RegExp, (scene: Scene) => Promise<Shown>][] = [
  [/^\/$/, clusterView],
  [/^\/nodes\/([^/]+)$/, nodeView],
  [/^\/jobs$/, jobsView],
  [/^\/jobs\/(\d+)$/, jobView],
  [/^\/jobs\/(\d+)\/tasks\/(\d+)$/, taskView],
  [/^\/pools$/, poolsView],
  [/^\/pools\/(\d+)$/, poolView],
  [/^\/tests$/, testsView],
  [/^\/profiles$/, profilesView],
  [/^\/profiles\/([^/]+)$/, profileView],
];

const page = document.getElementById("page") as HTMLElement;
let session: Schemas["Session"] | undefined;
/** The address of what is shown, without its filters. */
let shown: string | undefined;
/** Undefined while the view of a new address is loading. */
let body: ComponentChildren;
/** Why there is no answer at present. */
let outage: string | undefined;
let answeredAt: number | undefined;
/** Counts the calls of `draw`, so that a slow one can see that a later one has replaced it. */
let turn = 0;

function message(title: string, text: string): Shown {
  return { title, body: <>{[<Heading title={title} />, <Empty>{sentence(text)}</Empty>]}</> };
}

async function load(): Promise<Shown> {
  const path = location.pathname;
  session = await get("/session");
  for (const [pattern, view] of VIEWS) {
    const parts = pattern.exec(path)?.slice(1).map(decodeURIComponent);
    if (parts) return view({ parts, session });
  }
  return message("Not found", "The Admin Center has no page at this address.");
}

function isOutage(failure: unknown): boolean {
  return failure instanceof Refusal && [0, 503].includes(failure.status);
}

function explain(failure: Error): Shown {
  const status = failure instanceof Refusal ? failure.status : undefined;
  if (status === 401) return message("Not signed in", failure.message);
  if (isOutage(failure)) return message("Disconnected", "This view comes back by itself once there is an answer.");
  return message({ 403: "Not allowed", 404: "Not found" }[status ?? 0] ?? "This cannot be shown", failure.message);
}

/** If a component throws, the view says so, and the next answer gets another try. */
function View(): ComponentChildren {
  const [failure, clear] = useErrorBoundary();
  const triedBody = useRef(body);
  if (failure && triedBody.current === body) return explain(failure).body;
  if (failure) clear();
  triedBody.current = body;
  return body ?? <Empty>Loading…</Empty>;
}

function Page(): ComponentChildren {
  const since = answeredAt === undefined ? "" : ` This is how it was at ${time(answeredAt)}.`;
  return (
    <>
      <div class="top">
        <Header session={session} />
      </div>
      <div class="banner" role="alert">
        {outage && <Notice tone="bad" text={`Disconnected, and trying again.${since}\n${sentence(outage)}`} />}
      </div>
      <main class={outage && since ? "stale" : undefined} aria-busy={body === undefined || undefined}>
        <View />
      </main>
    </>
  );
}

function show(): void {
  const focused = document.activeElement;
  document.documentElement.dataset.theme = theme();
  render(<Page />, page);
  // Moving a row takes the focus from its button.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

async function draw(): Promise<void> {
  const [own, place, isFirst] = [++turn, address(location.pathname), shown === undefined];
  if (place !== shown) [shown, body, answeredAt] = [place, undefined, undefined];
  const isNew = body === undefined;
  show();
  const outcome = await load().catch((failure: Error) => failure);
  if (own !== turn) return;
  outage = isOutage(outcome) ? (outcome as Error).message : undefined;
  if (!outage || answeredAt === undefined) {
    const view = outcome instanceof Error ? explain(outcome) : outcome;
    [body, answeredAt] = [view.body, outage ? undefined : Date.now()];
    document.title = [view.title, session?.cluster, "parhive"].filter(Boolean).join(" · ");
  }
  show();
  if (isNew && !isFirst) page.querySelector("h1")?.focus();
  setTimeout(() => own === turn && !document.hidden && draw(), REDRAW_MS);
}

function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest("a");
  if (link?.origin !== location.origin || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
}

takeToken();
page.addEventListener("click", followLink);
addEventListener("popstate", () => {
  takeToken();
  draw();
});
document.addEventListener("visibilitychange", () => document.hidden || draw());
draw();
