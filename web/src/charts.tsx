// Figures over time, and a job's attempts by worker.

import { address } from "./address";
import type { Schemas } from "./api";
import { h } from "./dom";
import { Empty } from "./parts";
import { count, duration, time } from "./words";

export interface Series {
  name: string;
  values: number[];
}

/** The next round figure, which halves to one too. */
function ceiling(value: number, base: number): number {
  const unit = base ** Math.floor(Math.log(Math.max(value, 1)) / Math.log(base));
  const steps = [2, 3, 4, 6, 8, 10, 20, 30, 40, 60, 100, 200, 300, 400, 600, base].filter((step) => step <= base);
  return unit * (steps.find((step) => unit * step >= value) ?? base);
}

export function Chart(props: {
  times: string[];
  series: Series[];
  spell: (value: number) => string;
  base?: number;
  empty: string;
}): Node {
  const { series, spell } = props;
  const times = props.times.map(Date.parse);
  const [first, last] = [times[0] ?? 0, times[times.length - 1] ?? 0];
  if (first === last) return <Empty>{props.empty}</Empty>;
  const top = ceiling(Math.max(...series.flatMap((it) => it.values)), props.base ?? 10);
  const x = (k: number): number => (100 * ((times[k] ?? last) - first)) / (last - first);
  const line = (values: number[]): string =>
    `M${values.map((it, k) => `${x(k).toFixed(2)} ${(100 - (100 * it) / top).toFixed(2)}`).join("L")}`;
  const reading = (k: number): string => series.map((it) => `${it.name}: ${spell(it.values[k] ?? 0)}`).join(", ");
  return (
    <figure class="chart">
      <div class="scale">
        {[top, top / 2, 0].map((it) => (
          <span>{spell(it)}</span>
        ))}
      </div>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label={reading(times.length - 1)}>
        <path class="grid" d="M0 0H100M0 50H100M0 100H100" />
        <path class="area" d={`${line(series[0]?.values ?? [])}V100H0Z`} />
        {series.map((it, k) => (
          <path class={`line series${k}`} d={line(it.values)} />
        ))}
        {times.slice(1).map((when, k) => (
          <rect x={x(k)} width={x(k + 1) - x(k)} height="100">
            <title>{`${time(when)} – ${reading(k + 1)}`}</title>
          </rect>
        ))}
      </svg>
      <div class="axis">
        <span>{time(first)}</span>
        <span>{time(last)}</span>
      </div>
      {series.length > 1 && <Legend of={series.map((it, k) => [`series${k}`, it.name])} />}
    </figure>
  );
}

function Legend({ of }: { of: [kind: string, name: string][] }): Node {
  return (
    <div class="legend">
      {of.map(([kind, name]) => (
        <span>
          <i class={kind} /> {name}
        </span>
      ))}
    </div>
  );
}

export function Timeline({ job, timeline: { from, to, lanes } }: { job: number; timeline: Schemas["Timeline"] }): Node {
  if (from === null || to === null) return <Empty>No task has started yet.</Empty>;
  const seconds = (Date.parse(to) - Date.parse(from)) / 1000;
  const bar = (it: Schemas["Bar"]): Node => {
    const style = `left:${100 * it.from}%;width:${100 * (it.to - it.from)}%;opacity:${it.state === "failed" ? 1 : 0.25 + 0.75 * it.load}`;
    if (it.task === null) return <i class={it.state} style={style} title={`${Math.round(100 * it.load)}% busy`} />;
    const title = `Task ${it.task}, ${it.state}, ${duration(seconds * (it.to - it.from))}`;
    // The table of tasks leads there by keyboard.
    return (
      <a class={it.state} style={style} title={title} tabindex="-1" href={address(`/jobs/${job}/tasks/${it.task}`)}>
        <span class="unseen">{title}</span>
      </a>
    );
  };
  const isSummed = lanes.some((lane) => lane.bars[0]?.task === null);
  return (
    <figure class={lanes.length > 12 ? "timeline dense" : "timeline"}>
      {lanes.map((lane) => [
        <span class="name" title={`${lane.name}: ${count(lane.workers, "worker")}`}>
          {lane.name}
        </span>,
        <div class="lane">{lane.bars.map(bar)}</div>,
      ])}
      <div class="axis">
        <span>{time(from)}</span>
        <span>{duration(seconds)} later</span>
      </div>
      <Legend of={["succeeded", "running", "failed"].map((it) => [it, it])} />
      {isSummed && <figcaption class="muted">Tasks are summed up: a paler stretch had fewer busy workers.</figcaption>}
    </figure>
  );
}
