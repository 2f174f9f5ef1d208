import { WHOLE_RUN } from "../data/run";
import type { Layer } from "../data/types";
import { duration, percent } from "../format";
import type { App } from "../state/app";
import { page } from "./document";
import { type Child, empty, h, meter } from "./dom";
import { type Column, grid } from "./grid";

const NONE =
  "No network layers were recorded. They come from TensorRT's NVTX ranges, PyTorch's modules or operators, cuDNN calls, or trtexec --exportProfile.";

/** The deep learning dashboard: each network's times, and a bar for each layer. */
export function layers(app: App): Child[] {
  const { run } = app;
  const rows = run.data.report.layers ?? [];
  if (!rows.length) return [page(run.data.networks), empty(NONE)];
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
  const { name, iteration, shape } = run.events;
  const choose = (row: Layer) => {
    const wanted = run.data.names.indexOf(row.name);
    const isLayer = (event: number) => name[event] === wanted && shape[event] < 0;
    const here = run.longest(
      (event) => isLayer(event) && (app.scope === WHOLE_RUN || iteration[event] === app.scope),
    );
    app.reveal(here >= 0 ? here : run.longest(isLayer));
  };
  const chosen = run.data.names[name[app.state.selected]];
  return [page(run.data.networks), grid("layers", columns, rows, choose, (row) => row.name === chosen)];
}
