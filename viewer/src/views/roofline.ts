import type { Operator } from "../data/types";
import { duration, percent } from "../format";
import type { App } from "../state/app";
import { type Child, h } from "./dom";

const [WIDTH, HEIGHT, LEFT, BOTTOM] = [400, 170, 42, 28];
const MAX_DOTS = 60;
const ROOFS = ["FP32", "FP16"];
const COLOURS: Record<string, string> = {
  matmul: "kernel",
  convolution: "accelerator",
  attention: "communication",
};

function svg(
  tag: string,
  attributes: Record<string, string | number>,
  ...children: (Node | string)[]
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/** A logarithmic axis over whole powers of ten. */
function axis(
  values: number[],
  from: number,
  to: number,
): { place: (value: number) => number; ticks: number[] } {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.max(Math.ceil(Math.log10(Math.max(...values))), low + 1);
  return {
    place: (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from),
    ticks: Array.from({ length: high - low + 1 }, (_, at) => 10 ** (low + at)),
  };
}

/** Each operator's speed against its arithmetic for each byte, under the GPU's roofs. A dot's area is its time. */
export function roofline(app: App): Child {
  const { peaks, report, names } = app.run.data;
  const rows = report.operators.filter((row) => row.flops_per_second && row.bytes).slice(0, MAX_DOTS);
  if (!rows.length) return null;
  const intensity = (row: Operator) => (row.flops ?? 0) / (row.bytes ?? 1);
  const speed = (row: Operator) => (row.flops_per_second ?? 0) / 1e12;
  const roofs = ROOFS.flatMap((type) =>
    peaks?.flops[type]
      ? [{ type, top: peaks.flops[type] / 1e12, knee: peaks.flops[type] / peaks.bytes }]
      : [],
  );
  const x = axis([...rows.map(intensity), ...roofs.map((roof) => 2 * roof.knee)], LEFT, WIDTH - 14);
  const y = axis([...rows.map(speed), ...roofs.map((roof) => 1.5 * roof.top)], HEIGHT - BOTTOM, 6);
  const label = (value: number) => `${Number(value.toPrecision(1))}`;
  const dot = (row: Operator) => {
    const reached = row.share_of_peak === null ? "" : `, ${percent(row.share_of_peak)} of its roof`;
    const element = svg(
      "circle",
      {
        cx: x.place(intensity(row)),
        cy: y.place(speed(row)),
        r: 2 + 8 * Math.sqrt((row.gpu_ns ?? 0) / (rows[0].gpu_ns || 1)),
        fill: `var(--${COLOURS[row.category] ?? "transfer"})`,
      },
      svg("title", {}, `${row.name} ${row.dtype ?? ""} ${row.shapes}: ${duration(row.gpu_ns)}${reached}`),
    );
    const wanted = names.indexOf(row.name);
    element.onclick = () => app.showWorkOf(app.longest((event) => app.run.events.name[event] === wanted));
    return element;
  };
  const roof = ({ type, top, knee }: (typeof roofs)[number]) => {
    const least = Math.max(x.ticks[0], (y.ticks[0] * knee) / top);
    return [
      svg("path", {
        d: `M${x.place(least)} ${y.place((top * least) / knee)} L${x.place(knee)} ${y.place(top)} H${WIDTH - 14}`,
      }),
      svg("text", { x: WIDTH - 14, y: y.place(top) - 3, "text-anchor": "end" }, type),
    ];
  };
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Roofline of the operators" },
    ...x.ticks.map((tick) =>
      svg("text", { x: x.place(tick), y: HEIGHT - 15, "text-anchor": "middle" }, label(tick)),
    ),
    ...y.ticks.flatMap((tick) => [
      svg("line", { x1: LEFT, x2: WIDTH - 14, y1: y.place(tick), y2: y.place(tick) }),
      svg("text", { x: LEFT - 5, y: y.place(tick) + 3, "text-anchor": "end" }, label(tick)),
    ]),
    svg("text", { x: (WIDTH + LEFT) / 2, y: HEIGHT - 2, "text-anchor": "middle" }, "FLOP for each byte"),
    ...roofs.flatMap(roof),
    ...rows.map(dot),
  );
  return h(
    "section",
    { class: "roofline" },
    h("h3", {}, peaks ? "Roofline, in TFLOP/s" : "Operators in TFLOP/s; this GPU's roof is unknown"),
    picture,
  );
}
