// The Jobs view: the queue, and the actions on a job.

import type { ComponentChildren } from "preact";
import { Button, confirm } from "../actions";
import { address, amended, go, option } from "../address";
import { call, get, type Schemas } from "../api";
import {
  Badge,
  Heading,
  hasManager,
  Link,
  Meter,
  mayHandle,
  Pager,
  type Scene,
  Search,
  type Shown,
  StateFilter,
  Table,
} from "../parts";
import { count, number, runningTime, sentence } from "../words";

type Job = Schemas["Job"];

export function stateOf({ state, error, tasks }: Job): string {
  if (state !== "finished") return state;
  if (error?.identifier === "parhive:task:cancelled") return "cancelled";
  return tasks.failed > 0 ? "with errors" : state;
}

export function Progress({ job }: { job: Job }): ComponentChildren {
  const { total, succeeded, failed, running } = job.tasks;
  const others = Object.entries({ failed, running }).filter(([, it]) => it > 0);
  const words = [
    `${number(succeeded + failed)} of ${number(total)} done`,
    ...others.map(([name, it]) => `${number(it)} ${name}`),
  ];
  const text = job.type === "pool" && running > 0 ? `holds ${count(running, "worker")}` : words.join(", ");
  return <Meter shares={{ succeeded, failed, running }} total={total} text={text} />;
}

async function cancel({ id, name }: Job): Promise<string | undefined> {
  if (
    !(await confirm(
      `Cancel job ${id}?`,
      `"${name}" stops now. Its finished tasks keep their results.`,
      "Cancel the job",
    ))
  )
    return;
  await call("post", "/jobs/{job}/cancel", { job: id });
  return `Job ${id} is cancelled.`;
}

async function remove({ id, name }: Job): Promise<string | undefined> {
  if (
    !(await confirm(
      `Delete job ${id}?`,
      `"${name}" stops, and its results and output are gone for good.`,
      "Delete the job",
    ))
  )
    return;
  await call("delete", "/jobs/{job}", { job: id });
  if (location.pathname !== "/jobs") go(address("/jobs"));
  return `Job ${id} is deleted.`;
}

async function retry({ id, tasks }: Job): Promise<string | undefined> {
  const consequence = `${sentence(count(tasks.failed, "task"))} will start from the beginning, and may write files again.`;
  if (!(await confirm(`Retry the failed tasks of job ${id}?`, consequence, "Retry"))) return;
  const { job } = await call("post", "/jobs/{job}/retry", { job: id });
  return job === id ? `The failed tasks of job ${id} run again.` : `They run again as job ${job}.`;
}

export function JobControls({ job, scene }: { job: Job; scene: Scene }): ComponentChildren {
  if (!mayHandle(scene, job.owner)) return null;
  const [about, words] = [`job ${job.id}`, { job: job.id }];
  const isActive = job.state === "queued" || job.state === "running";
  const canRetry = job.tasks.failed > 0 && job.type === "independent" && job.submitted !== null;
  return (
    <>
      {job.state === "queued" &&
        hasManager(scene) && [
          <Button label="Promote" about={about} action={() => call("post", "/jobs/{job}/promote", words)} />,
          <Button label="Demote" about={about} action={() => call("post", "/jobs/{job}/demote", words)} />,
        ]}
      {canRetry && <Button label="Retry failed" about={`tasks of ${about}`} action={() => retry(job)} />}
      {isActive && <Button label="Cancel" about={about} kind="risky" action={() => cancel(job)} />}
      {(!isActive || location.pathname !== "/jobs") && (
        <Button label="Delete" about={about} kind="risky" action={() => remove(job)} />
      )}
    </>
  );
}

function Name({ job: { id, name, reason } }: { job: Job }): ComponentChildren {
  return (
    <>
      <span class="muted">{id}</span> <Link to={["jobs", id]}>{name}</Link>
      {reason && <small class="reason">{sentence(reason)}</small>}
    </>
  );
}

export async function jobsView(scene: Scene): Promise<Shown> {
  const filters = { state: option("state"), owner: option("owner"), search: option("search") };
  const jobs = await get("/jobs", { ...filters, offset: option("offset") });
  const none = [
    "There is no job yet. Start one with ",
    <code>batch</code>,
    " in Octave, or with ",
    <code>parhive submit</code>,
    ".",
  ];
  const body = (
    <>
      <Heading title="Jobs" note="Running jobs come first, and then the queue in its order." />
      <section class="card" aria-label="Jobs">
        <div class="card-head">
          <StateFilter states={["running", "queued", "finished", "failed"]} />
          {filters.owner && (
            <a href={amended({ owner: null, offset: null })}>Only {filters.owner}'s: show everyone's</a>
          )}
          <Search label="Search jobs" />
        </div>
        <Table
          rows={jobs.items}
          id={(it) => it.id}
          empty={Object.values(filters).some(Boolean) ? "No job matches." : none}
          columns={[
            ["Job", (it) => <Name job={it} />, "main"],
            ["Owner", (it) => <a href={amended({ owner: it.owner, offset: null })}>{it.owner}</a>],
            ["State", (it) => [<Badge state={stateOf(it)} />, it.place !== null && <small>place {it.place}</small>]],
            ["Time", runningTime],
            ["Progress", (it) => <Progress job={it} />],
            ["Actions", (it) => <JobControls job={it} scene={scene} />, "tools"],
          ]}
        />
        <Pager total={jobs.total} />
      </section>
    </>
  );
  return { title: "Jobs", body };
}
