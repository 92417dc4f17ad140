// Chooses the view for the address, and draws it again each second.

import { address, go } from "./address";
import { get, Refusal, type Schemas, takeToken } from "./api";
import { Fragment, h, update } from "./dom";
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
const [top, banner, main] = [<div class="top" />, <div class="banner" role="alert" />, <main />] as [
  HTMLElement,
  HTMLElement,
  HTMLElement,
];
let session: Schemas["Session"] | undefined;
/** The address of what is shown, without its filters. */
let shown: string | undefined;
let lastHeard: number | undefined;
/** A later drawing overtakes an earlier one. */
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

function drawHeader(): void {
  document.documentElement.dataset.theme = theme();
  update(top, <Fragment>{<Header session={session} />}</Fragment>);
}

async function draw(): Promise<void> {
  const [own, place, isFirst] = [++turn, address(location.pathname), shown === undefined];
  const isNew = place !== shown || main.hasAttribute("aria-busy");
  drawHeader();
  if (place !== shown) {
    [shown, lastHeard] = [place, undefined];
    main.replaceChildren(<Empty>Loading…</Empty>);
    main.setAttribute("aria-busy", "true");
  }
  const outcome = await load().catch((failure: Error) => failure);
  if (own !== turn) return;
  const isAway = isOutage(outcome);
  const since = lastHeard === undefined ? "" : ` This is how it was at ${time(lastHeard)}.`;
  update(
    banner,
    <Fragment>
      {isAway && (
        <Notice tone="bad" text={`Disconnected, and trying again.${since}\n${sentence((outcome as Error).message)}`} />
      )}
    </Fragment>,
  );
  main.classList.toggle("stale", isAway && lastHeard !== undefined);
  if (!isAway || lastHeard === undefined) {
    const { title, body } = outcome instanceof Error ? explain(outcome) : outcome;
    lastHeard = isAway ? undefined : Date.now();
    document.title = [title, session?.cluster, "parhive"].filter(Boolean).join(" · ");
    update(main, body);
  }
  drawHeader();
  main.removeAttribute("aria-busy");
  if (isNew && !isFirst) main.querySelector("h1")?.focus();
  setTimeout(() => own === turn && !document.hidden && draw(), REDRAW_MS);
}

function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest("a");
  if (link?.origin !== location.origin || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
}

takeToken();
page.append(top, banner, main);
page.addEventListener("click", followLink);
addEventListener("popstate", () => {
  takeToken();
  draw();
});
document.addEventListener("visibilitychange", () => document.hidden || draw());
draw();
