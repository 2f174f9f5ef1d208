import type { Layer } from "../data/types";
import { duration, percent } from "../format";
import type { App } from "../state/app";
import { page } from "./document";
import { type Child, h, meter, stack, swatch } from "./dom";
import { type Column, grid } from "./grid";
import { roofline } from "./roofline";

const COLOURS = ["kernel", "transfer", "accelerator", "communication", "launch", "allocation", "hint"];

/** A bar and its legend, of times by some key. */
function breakdown(title: string, times: [key: string | null, ns: number][]): Child {
  if (!times.some(([key, ns]) => key && ns)) return null;
  const sums = new Map<string, number>();
  for (const [key, ns] of times) sums.set(key ?? "unknown", (sums.get(key ?? "unknown") ?? 0) + ns);
  const parts = [...sums].filter(([, ns]) => ns > 0).sort((a, b) => b[1] - a[1]);
  const whole = parts.reduce((sum, [, ns]) => sum + ns, 0);
  const colour = (at: number) => COLOURS[Math.min(at, COLOURS.length - 1)];
  const legend = parts
    .slice(0, COLOURS.length - 1)
    .map(([key, ns], at) =>
      h("tr", {}, h("td", { class: "name" }, swatch(colour(at)), key), h("td", {}, percent(ns, whole))),
    );
  return h(
    "section",
    { "aria-label": title },
    h("h3", {}, title),
    stack(parts.map(([, ns], at) => [colour(at), ns])),
    h("table", {}, ...legend),
  );
}

function charts(app: App): HTMLElement {
  const { layers, categories } = app.run.data.report;
  const by = (key: (row: Layer) => string | null) =>
    (layers ?? []).map((row): [string | null, number] => [key(row), row.total_ns ?? 0]);
  return h(
    "div",
    { class: "dashboard" },
    breakdown(
      "Kernel time by category",
      categories.map((row) => [row.name, row.total_ns]),
    ),
    breakdown(
      "Time by layer type",
      by((row) => row.type),
    ),
    breakdown(
      "By precision",
      by((row) => row.precision),
    ),
    breakdown(
      "By device",
      by((row) => row.device),
    ),
    roofline(app),
  );
}

/** The deep learning dashboard: each network's times, what they consist of, and a bar for each layer. */
export function layers(app: App): Child[] {
  const { run } = app;
  const rows = run.data.report.layers ?? [];
  if (!rows.length) return [page(run.data.networks), charts(app)];
  const most = rows.reduce((top, row) => Math.max(top, row.share ?? 0), 0);
  const known = (title: string, value: (row: Layer) => string | null): Column<Layer>[] =>
    rows.some(value) ? [{ title, value: (row) => value(row) ?? "" }] : [];
  const timed: Column<Layer>[] = [
    { title: "Total", value: (row) => row.total_ns ?? 0, show: duration },
    {
      title: "Share",
      value: (row) => row.share ?? 0,
      show: (share) => h("span", { class: "chart" }, percent(share), meter(share / most, "kernel")),
    },
    { title: "Runs", value: (row) => row.count ?? 0 },
    { title: "Mean", value: (row) => (row.total_ns ?? 0) / (row.count || 1), show: duration },
  ];
  const columns: Column<Layer>[] = [
    { title: "Layer", value: (row) => row.name },
    ...(most ? timed : []),
    ...(new Set(rows.map((row) => row.network)).size > 1 || !most
      ? known("Network", (row) => row.network)
      : []),
    ...known("Type", (row) => row.type),
    ...known("Precision", (row) => row.precision),
    ...known("Device", (row) => row.device),
    ...known("Kernels", (row) => row.kernels.join(", ")),
  ];
  const { name, shape } = run.events;
  const choose = (row: Layer) => {
    const wanted = run.data.names.indexOf(row.name);
    app.showWorkOf(app.longest((event) => name[event] === wanted && shape[event] < 0));
  };
  const chosen = run.data.names[name[app.state.selected]];
  return [
    page(run.data.networks),
    charts(app),
    grid("layers", columns, rows, choose, (row) => row.name === chosen),
  ];
}
