// The list of open pools, and the view of one.

import type { ComponentChildren } from "preact";
import { Button, confirm } from "../actions";
import { address, go, option } from "../address";
import { call, get, type Schemas } from "../api";
import { Card, Empty, Heading, Link, Meter, mayHandle, Notice, Pager, type Scene, type Shown, Table } from "../parts";
import { count, duration, number, sentence } from "../words";
import { Workers } from "../workers";

type Pool = Schemas["Pool"];

function Progress({ loop: { iterations, finished, seconds } }: { loop: Schemas["Loop"] }): ComponentChildren {
  const left = finished > 0 ? `, about ${duration((seconds * (iterations - finished)) / finished)} left` : "";
  const text = `${number(finished)} of ${count(iterations, "iteration")} in ${duration(seconds)}${left}`;
  return <Meter shares={{ succeeded: finished }} total={iterations} text={text} />;
}

function activity({ busy, size, idle_seconds }: Pool): string {
  if (busy > 0) return `${busy} of ${count(size, "worker")} busy`;
  return idle_seconds ? `Idle for ${duration(idle_seconds)}` : "Idle";
}

async function close({ job, owner }: Pool): Promise<void> {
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

export async function poolsView(): Promise<Shown> {
  const pools = await get("/pools");
  const body = (
    <>
      <Heading title="Pools" />
      <section class="card" aria-label="Pools">
        <Table
          rows={pools.items}
          id={(it) => it.id}
          empty={["No pool is open. Open one with ", <code>parpool</code>, " in Octave."]}
          columns={[
            [
              "Pool",
              (it) => [
                it.job !== null && <span class="muted">{it.job} </span>,
                <Link to={["pools", it.id]}>{sentence(it.name)}</Link>,
              ],
              "main",
            ],
            ["Owner", (it) => it.owner],
            ["Workers", (it) => it.size],
            ["Now", (it) => (it.loop ? [sentence(it.loop.name), <Progress loop={it.loop} />] : activity(it)), "wide"],
          ]}
        />
      </section>
    </>
  );
  return { title: "Pools", body };
}

export async function poolView(scene: Scene): Promise<Shown> {
  const pool = await get("/pools/{pool}", { pool: scene.parts[0], offset: option("offset") });
  const { loop, owner } = pool;
  const noLoop = mayHandle(scene, owner) ? "No loop is running." : `Only ${owner} and admins can see its loops.`;
  const body = (
    <>
      <Heading
        trail={<Link to={["pools"]}>Pools</Link>}
        title={sentence(pool.name)}
        note={`Opened by ${owner} · ${activity(pool)}`}
      >
        {pool.job !== null && mayHandle(scene, owner) && (
          <Button label="Close the pool" kind="risky" action={() => close(pool)} />
        )}
      </Heading>
      {loop?.stall && <Notice tone="warn" text={loop.stall} />}
      <Card title="Current loop">
        {loop ? [<p>{sentence(loop.name)}</p>, <Progress loop={loop} />] : <Empty>{noLoop}</Empty>}
      </Card>
      <Card title="Workers">
        <Workers rows={pool.workers.items} namesTask={false} empty="Its workers are starting." />
        <Pager total={pool.workers.total} />
      </Card>
    </>
  );
  return { title: sentence(pool.name), body };
}
