// Figures over time, drawn by uPlot.

import "./locale";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import UPlot from "uplot";
import { Empty } from "./parts";
import { time } from "./words";

const HEIGHT = 150;
const COLOURS = ["--running", "--honey"];

interface ChartProps {
  times: string[];
  series: { name: string; values: number[] }[];
  spell: (value: number) => string;
  /** The ticks are multiples of a power of this. */
  base?: number;
  empty: string;
}

/** uPlot calls the result at each drawing, so the chart follows the theme. */
function themed(variable: string, alpha = ""): () => string {
  return () => getComputedStyle(document.documentElement).getPropertyValue(variable) + alpha;
}

/** The legend shows the figure under the pointer, or else the latest. */
function reading(spell: (value: number) => string): UPlot.Series.Value {
  return (plot, pointed, series) => {
    const values = plot.data[series] ?? [];
    return spell(pointed ?? values[values.length - 1] ?? 0);
  };
}

function options({ series, spell, base = 1000 }: ChartProps, width: number): UPlot.Options {
  const axis = { stroke: themed("--muted"), ticks: { show: false } };
  const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500];
  return {
    width,
    height: HEIGHT,
    ms: 1,
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range: (_plot, _least, most) => [0, Math.max(2, 1.1 * most)] } },
    axes: [
      { ...axis, size: 24, space: 110, grid: { show: false }, values: (_plot, ticks) => ticks.map(time) },
      {
        ...axis,
        size: 60,
        grid: { stroke: themed("--edge"), width: 1 },
        incrs: [0, 1, 2, 3, 4].flatMap((power) => steps.map((step) => step * base ** power)),
        values: (_plot, ticks) => ticks.map(spell),
      },
    ],
    series: [
      { label: "Time", value: reading(time) },
      ...series.map(({ name }, k): UPlot.Series => {
        const colour = COLOURS[k] ?? "--muted";
        return {
          label: name,
          width: 2,
          stroke: themed(colour),
          fill: k === 0 ? themed(colour, "24") : undefined,
          points: { show: false },
          value: reading(spell),
        };
      }),
    ],
  };
}

function Plot(props: ChartProps): ComponentChildren {
  const { times, series, spell } = props;
  const figure = useRef<HTMLDivElement>(null);
  const plot = useRef<UPlot | null>(null);
  useLayoutEffect(() => {
    const parent = figure.current as HTMLElement;
    const made = new UPlot(options(props, parent.clientWidth), [[], ...series.map(() => [])], parent);
    const observer = new ResizeObserver(() => made.setSize({ width: parent.clientWidth, height: HEIGHT }));
    observer.observe(parent);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, []);
  useLayoutEffect(() => plot.current?.setData([times.map(Date.parse), ...series.map(({ values }) => values)]));
  const latest = series.map(({ name, values }) => `${name}: ${spell(values[values.length - 1] ?? 0)}`);
  return <div class="chart" ref={figure} role="img" aria-label={latest.join(", ")} />;
}

export function Chart(props: ChartProps): ComponentChildren {
  return new Set(props.times).size < 2 ? <Empty>{props.empty}</Empty> : <Plot {...props} />;
}
