// The list of open pools, and the view of one.

import { Button, confirm } from "../actions.js";
import { address, go, option } from "../address.js";
import { call, get } from "../api.js";
import { fragment, h } from "../dom.js";
import { Card, Empty, Heading, Link, Meter, mayHandle, Notice, Pager, Table } from "../parts.js";
import { count, duration, number, sentence } from "../words.js";
import { Workers } from "../workers.js";

/** @import { Schemas } from "../api.js" */
/** @import { Scene, Shown } from "../parts.js" */

/** @typedef {Schemas["Pool"]} Pool */

/** @type {(props: { loop: Schemas["Loop"] }) => Node} */
function Progress({ loop: { iterations, finished, seconds } }) {
  const left = finished > 0 ? `, about ${duration((seconds * (iterations - finished)) / finished)} left` : "";
  const text = `${number(finished)} of ${count(iterations, "iteration")} in ${duration(seconds)}${left}`;
  return Meter({ shares: { succeeded: finished }, total: iterations, text });
}

/** @type {(pool: Pool) => string} */
function activity({ busy, size, idle_seconds }) {
  if (busy > 0) return `${busy} of ${count(size, "worker")} busy`;
  return idle_seconds ? `Idle for ${duration(idle_seconds)}` : "Idle";
}

/** @type {(pool: Pool) => Promise<void>} */
async function close({ job, owner }) {
  if (
    await confirm(
      `Close pool ${job}?`,
      `${owner}'s Octave loses these workers, and what they run or hold.`,
      "Close the pool",
    )
  ) {
    await call("post", "/jobs/{job}/cancel", { job });
    go(address("/pools"));
  }
}

/** @type {() => Promise<Shown>} */
export async function poolsView() {
  const pools = await get("/pools");
  const body = fragment(
    Heading({ title: "Pools" }),
    h(
      "section",
      { class: "card", "aria-label": "Pools" },
      Table({
        rows: pools.items,
        id: (it) => it.id,
        empty: ["No pool is open. Open one with ", h("code", {}, "parpool"), " in Octave."],
        columns: [
          [
            "Pool",
            (it) => [
              it.job !== null && h("span", { class: "muted" }, it.job, " "),
              Link({ to: ["pools", it.id], children: sentence(it.name) }),
            ],
            "main",
          ],
          ["Owner", (it) => it.owner],
          ["Workers", (it) => it.size],
          ["Now", (it) => (it.loop ? [sentence(it.loop.name), Progress({ loop: it.loop })] : activity(it)), "wide"],
        ],
      }),
    ),
  );
  return { title: "Pools", body };
}

/** @type {(scene: Scene) => Promise<Shown>} */
export async function poolView(scene) {
  const pool = await get("/pools/{pool}", { pool: scene.parts[0], offset: option("offset") });
  const { loop, owner } = pool;
  const noLoop = mayHandle(scene, owner) ? "No loop is running." : `Only ${owner} and admins can see its loops.`;
  const body = fragment(
    Heading({
      trail: Link({ to: ["pools"], children: "Pools" }),
      title: sentence(pool.name),
      note: `Opened by ${owner} · ${activity(pool)}`,
      children:
        pool.job !== null &&
        mayHandle(scene, owner) &&
        Button({ label: "Close the pool", kind: "risky", action: () => close(pool) }),
    }),
    loop?.stall && Notice({ tone: "warn", text: loop.stall }),
    Card({
      title: "Current loop",
      children: loop ? [h("p", {}, sentence(loop.name)), Progress({ loop })] : Empty({ children: noLoop }),
    }),
    Card({
      title: "Workers",
      children: [
        Workers({ rows: pool.workers.items, namesTask: false, empty: "Its workers are starting." }),
        Pager({ total: pool.workers.total }),
      ],
    }),
  );
  return { title: sentence(pool.name), body };
}
