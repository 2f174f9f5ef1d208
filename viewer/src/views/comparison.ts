import type { Compared, Comparison, Difference } from "../data/types";
import { capitalised, duration, percent } from "../format";
import type { App } from "../state/app";
import { type Child, h, meter } from "./dom";
import { type Column, grid } from "./grid";

const KINDS: Record<Compared, string> = {
  kernels: "Kernel",
  operators: "Operator",
  layers: "Layer",
  transfers: "Transfer",
  api: "CUDA call",
  ranges: "Range",
  time: "GPU time",
};

interface Row extends Difference {
  kind: Compared;
}

const signed = (value: number, text: string) => `${value > 0 ? "+" : value < 0 ? "−" : ""}${text}`;
const timeOrNone = (ns: number) => (ns ? duration(ns) : "none");
const direction = (value: number) => (value > 0 ? "slower" : "faster");

/** To the longest event of that name: after the change, if it is still there. */
function show(app: App, row: Row): void {
  if (row.kind === "time") return;
  app.activate(row.after_ns ? 1 : 0);
  // A comparison names a range without its place or its number.
  const stem = row.name.replace(/[ #]N$/, "");
  const { names } = app.run.data;
  const isExact = names.includes(row.name);
  const wanted = names.map((each) => (isExact ? each === row.name : each.startsWith(stem)));
  const event = app.longest((each) => wanted[app.run.events.name[each]]);
  if (row.kind === "layers" || row.kind === "operators") app.showWorkOf(event);
  else app.reveal(event);
}

/** Everything that changed, in one table, the most first. */
export function comparison(app: App, result: Comparison): Child[] {
  const rows = (Object.keys(KINDS) as Compared[]).flatMap((kind) =>
    result[kind].filter((row) => row.change_ns).map((row) => ({ ...row, kind })),
  );
  const most = rows.reduce((top, row) => Math.max(top, Math.abs(row.change_ns)), 1);
  const title = (row: Row) =>
    row.kind === "time"
      ? capitalised(app.payload.labels[row.name])
      : Object.hasOwn(result.short_names, row.name)
        ? result.short_names[row.name]
        : row.name;
  const columns: Column<Row>[] = [
    { title: "Name", value: title },
    {
      title: "Change",
      value: (row) => row.change_ns,
      order: (row) => Math.abs(row.change_ns),
      show: (ns) =>
        h(
          "span",
          { class: `chart ${direction(ns)}` },
          signed(ns, duration(Math.abs(ns))),
          meter(Math.abs(ns) / most, direction(ns)),
        ),
    },
    { title: "Before", value: (row) => row.before_ns, show: timeOrNone },
    { title: "After", value: (row) => row.after_ns, show: timeOrNone },
    { title: "Kind", value: (row) => KINDS[row.kind] },
  ];
  const others = result.measures.flatMap(({ name, change }) =>
    change === null
      ? []
      : [
          h(
            "span",
            { class: change && direction(change) },
            `${name} ${signed(change, percent(Math.abs(change)))}`,
          ),
        ],
  );
  const moves = result.moved.map(
    (each) => `${duration(each.moved_ns)} of waiting only moved, from ${each.from_api} to ${each.to_api}.`,
  );
  return [
    h(
      "div",
      { class: "document" },
      ...result.warnings.map((text) => h("p", { class: "warning" }, text)),
      others.length > 0 && h("p", { class: "group" }, ...others),
      ...moves.map((text) => h("p", {}, text)),
    ),
    rows.length > 0 &&
      grid(
        "comparison",
        columns,
        rows,
        (row) => show(app, row),
        () => false,
      ),
  ];
}
