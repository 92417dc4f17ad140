// The view of one task: its attempts, error, output and stack.

import type { ComponentChildren } from "preact";
import { Button, confirm } from "../actions";
import { address } from "../address";
import { call, get, type Schemas } from "../api";
import {
  Badge,
  Card,
  Empty,
  Figures,
  Heading,
  Link,
  Notice,
  Output,
  type Scene,
  type Shown,
  Stack,
  Table,
} from "../parts";
import { brief, runningTime, time } from "../words";
import { memoryOf } from "../workers";

const LONGEST_OUTPUT = 200_000;

interface Transcript {
  address: string;
  cursor: string;
  attempt: number;
  text: string;
  isCut: boolean;
}

let transcript: Transcript | undefined;

/** Fetches the task's new output, and appends it to the transcript. */
async function readOutput(job: number, task: number): Promise<Transcript> {
  const own = address(location.pathname);
  const known =
    transcript?.address === own ? transcript : { address: own, cursor: "0", attempt: 1, text: "", isCut: false };
  const { cursor, pieces } = await get("/jobs/{job}/tasks/{task}/output", { job, task, cursor: known.cursor });
  let { attempt, text } = known;
  for (const piece of pieces) {
    if (piece.attempt !== attempt) text += `${text && "\n"}── attempt ${piece.attempt} ──\n`;
    [attempt, text] = [piece.attempt, text + piece.text];
  }
  transcript = {
    address: own,
    cursor,
    attempt,
    text: text.slice(-LONGEST_OUTPUT),
    isCut: known.isCut || text.length > LONGEST_OUTPUT,
  };
  return transcript;
}

export function outcomeOf({ state, error }: Schemas["Task"]): string {
  if (error) return error.identifier === "parhive:task:cancelled" ? "cancelled" : "failed";
  return state === "finished" ? "succeeded" : state;
}

async function cancel(job: number, task: number): Promise<void> {
  if (await confirm(`Cancel task ${job}.${task}?`, "It stops now, with all that it has started.", "Cancel the task")) {
    await call("post", "/jobs/{job}/tasks/{task}/cancel", { job, task });
  }
}

function Now({ worker }: { worker: Schemas["Worker"] | null }): ComponentChildren {
  if (worker === null) return <Empty>Its worker has not reported yet.</Empty>;
  return (
    <>
      <p>
        <Badge state={worker.state} /> {worker.command && <code>{worker.command}</code>}
      </p>
      <Stack frames={worker.stack} />
    </>
  );
}

export async function taskView({ parts }: Scene): Promise<Shown> {
  const task = await get("/jobs/{job}/tasks/{task}", { job: parts[0], task: parts[1] });
  const { job, id, now, error } = task;
  const output = await readOutput(job, id);
  const trail = [<Link to={["jobs"]}>Jobs</Link>, " / ", <Link to={["jobs", job]}>Job {job}</Link>];
  const body = (
    <>
      <Heading trail={trail} title={task.name} state={outcomeOf(task)} note={<code>{task.runs}</code>}>
        {task.state !== "finished" && (
          <Button label="Cancel" about={`task ${id}`} kind="risky" action={() => cancel(job, id)} />
        )}
      </Heading>
      <Figures
        of={[
          ["Worker", task.worker ?? ""],
          ["Time", runningTime(task)],
          now ? ["CPU", `${now.cpu_percent}%`] : ["Started", time(task.started)],
          now ? ["Memory", memoryOf(now)] : ["Attempts", String(task.attempts)],
        ]}
      />
      {error && (
        <Card title="Error" tools={<code class="muted">{error.identifier}</code>}>
          <Notice tone="bad" text={error.message} />
          <Stack frames={task.error_stack} />
        </Card>
      )}
      {task.state === "running" && (
        <Card title="Stack">
          <Now worker={now} />
        </Card>
      )}
      <Card
        title="Output"
        tools={
          output.isCut && (
            <span class="muted">
              Only its end. For all, run: parhive logs {job}.{id}
            </span>
          )
        }
      >
        {output.text ? (
          <Output text={output.text} />
        ) : (
          <Empty>It has printed nothing{task.state !== "finished" && " yet"}.</Empty>
        )}
      </Card>
      <Card title="Attempts">
        <Table
          rows={task.history}
          id={(it) => it.attempt ?? 0}
          empty="It has not started."
          columns={[
            ["Attempt", (it) => `Attempt ${it.attempt}`, "main"],
            ["Outcome", (it) => <Badge state={it.outcome} />],
            ["Why", (it) => brief(it.message ?? ""), "wide"],
            ["Worker", (it) => it.worker],
            ["Started", (it) => time(it.started), "figure"],
            ["Time", runningTime, "figure"],
          ]}
        />
      </Card>
    </>
  );
  return { title: `Task ${job}.${id}`, body };
}
