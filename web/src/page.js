// Chooses the view for the address, and draws it again each second.

import { address, go } from "./address.js";
import { get, Refusal, takeToken } from "./api.js";
import { fragment, h, update } from "./dom.js";
import { Header, theme } from "./frame.js";
import { Empty, Heading, Notice } from "./parts.js";
import { clusterView } from "./views/cluster.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { nodeView } from "./views/node.js";
import { poolsView, poolView } from "./views/pools.js";
import { profilesView, profileView } from "./views/profiles.js";
import { taskView } from "./views/task.js";
import { testsView } from "./views/tests.js";
import { sentence, time } from "./words.js";

/** @import { Schemas } from "./api.js" */
/** @import { Scene, Shown } from "./parts.js" */

const REDRAW_MS = 1000;
/** @type {[RegExp, (scene: Scene) => Promise<Shown>][]} */
const VIEWS = [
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

const page = /** @type {HTMLElement} */ (document.getElementById("page"));
const [top, banner, main] = /** @type {[HTMLElement, HTMLElement, HTMLElement]} */ ([
  h("div", { class: "top" }),
  h("div", { class: "banner", role: "alert" }),
  h("main", {}),
]);
/** @type {Schemas["Session"] | undefined} */
let session;
/**
 * The address of what is shown, without its filters.
 * @type {string | undefined}
 */
let shown;
/** @type {number | undefined} */
let answeredAt;
/** Counts the calls of `draw`, so that a slow one can see that a later one has replaced it. */
let turn = 0;

/** @type {(title: string, text: string) => Shown} */
function message(title, text) {
  return { title, body: fragment(Heading({ title }), Empty({ children: sentence(text) })) };
}

/** @type {() => Promise<Shown>} */
async function load() {
  const path = location.pathname;
  session = await get("/session");
  for (const [pattern, view] of VIEWS) {
    const parts = pattern.exec(path)?.slice(1).map(decodeURIComponent);
    if (parts) return view({ parts, session });
  }
  return message("Not found", "The Admin Center has no page at this address.");
}

/** @type {(failure: unknown) => boolean} */
function isOutage(failure) {
  return failure instanceof Refusal && [0, 503].includes(failure.status);
}

/** @type {(failure: Error) => Shown} */
function explain(failure) {
  const status = failure instanceof Refusal ? failure.status : undefined;
  if (status === 401) return message("Not signed in", failure.message);
  if (isOutage(failure)) return message("Disconnected", "This view comes back by itself once there is an answer.");
  return message({ 403: "Not allowed", 404: "Not found" }[status ?? 0] ?? "This cannot be shown", failure.message);
}

/** @type {() => void} */
function drawHeader() {
  document.documentElement.dataset.theme = theme();
  update(top, fragment(Header({ session })));
}

/** @type {() => Promise<void>} */
async function draw() {
  const [own, place, isFirst] = [++turn, address(location.pathname), shown === undefined];
  const isNew = place !== shown || main.hasAttribute("aria-busy");
  drawHeader();
  if (place !== shown) {
    [shown, answeredAt] = [place, undefined];
    main.replaceChildren(Empty({ children: "Loading…" }));
    main.setAttribute("aria-busy", "true");
  }
  const outcome = await load().catch((/** @type {Error} */ failure) => failure);
  if (own !== turn) return;
  const isAway = isOutage(outcome);
  const since = answeredAt === undefined ? "" : ` This is how it was at ${time(answeredAt)}.`;
  update(
    banner,
    fragment(
      isAway &&
        Notice({
          tone: "bad",
          text: `Disconnected, and trying again.${since}\n${sentence(/** @type {Error} */ (outcome).message)}`,
        }),
    ),
  );
  main.classList.toggle("stale", isAway && answeredAt !== undefined);
  if (!isAway || answeredAt === undefined) {
    const { title, body } = outcome instanceof Error ? explain(outcome) : outcome;
    answeredAt = isAway ? undefined : Date.now();
    document.title = [title, session?.cluster, "parhive"].filter(Boolean).join(" · ");
    update(main, body);
  }
  drawHeader();
  main.removeAttribute("aria-busy");
  if (isNew && !isFirst) main.querySelector("h1")?.focus();
  setTimeout(() => own === turn && !document.hidden && draw(), REDRAW_MS);
}

/** @type {(event: MouseEvent) => void} */
function followLink(event) {
  const link = /** @type {Element} */ (event.target).closest("a");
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
