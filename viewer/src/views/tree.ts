import type { Run } from "../data/run";
import { type Total, totals } from "../data/sums";
import { count, duration, percent, UNKNOWN } from "../format";
import type { App } from "../state/app";
import { actionable, button, type Child, empty, fill, h, meter, swatch } from "./dom";

const PAGE = 100;
const TITLES = ["Total", "Of parent", "Self", "Waiting for GPU", "GPU time launched", "Count"];

const openNodes = new WeakMap<Run, Set<number>>();

export function callTree(app: App): Child[] {
  const { run } = app;
  const [{ node, parent, shape }, { nodeParent, nodeName }, { selected }] = [run.events, run.data, app.state];
  const rows = new Map(totals(run, app.scope, (event) => node[event]).map((row) => [row.key, row]));
  if (!rows.size) return [empty("There are no ranges or CUDA calls here. gpuwhy run records both.")];
  const children = new Map<number, Total[]>();
  for (const row of [...rows.values()].sort((a, b) => b.total - a.total)) {
    let above = nodeParent[row.key];
    while (above >= 0 && !rows.has(above)) above = nodeParent[above]; // it began before this iteration
    if (!children.get(above)?.push(row)) children.set(above, [row]);
  }
  const open = openNodes.get(run) ?? new Set([children.get(-1)?.[0].key ?? -1]);
  openNodes.set(run, open);
  const current = selected < 0 ? -1 : (node[shape[selected] >= 0 ? parent[selected] : selected] ?? -1);
  for (let above = nodeParent[current] ?? -1; above >= 0; above = nodeParent[above]) open.add(above);
  const [body, limits] = [h("tbody"), new Map<number, number>()];

  const line = (row: Total, depth: number, whole: number | null): HTMLElement => {
    const below = children.get(row.key);
    const isOpen = open.has(row.key);
    const toggle = (wanted: boolean) => {
      open[wanted ? "add" : "delete"](row.key);
      draw();
    };
    const twisty = h("span", { class: below ? "twisty" : "twisty leaf" });
    twisty.style.marginLeft = `${14 * depth}px`;
    twisty.onclick = (event) => {
      event.stopPropagation();
      toggle(!isOpen);
    };
    const self = Math.max(row.total - (below ?? []).reduce((sum, child) => sum + child.total, 0), 0);
    const time = (ns: number, isKnown = true) =>
      h("td", { "data-value": ns }, isKnown ? duration(ns) : UNKNOWN);
    const element = h(
      "tr",
      {
        "aria-level": depth + 1,
        "aria-expanded": below && `${isOpen}`,
        "aria-selected": row.key === current,
        "data-key": row.key,
      },
      h(
        "td",
        { class: "name", title: nodeName[row.key] },
        twisty,
        swatch(run.category(row.longest)),
        nodeName[row.key],
      ),
      time(row.total),
      h("td", {}, whole ? percent(row.total, whole) : "", whole !== null && meter(row.total / whole)),
      time(self),
      time(row.waited, run.gpus.length > 0),
      time(row.gpu, run.gpus.length > 0),
      h("td", { "data-value": row.count }, count(row.count)),
    );
    element.onkeydown = (event) => {
      if (event.key === "ArrowRight" || event.key === "ArrowLeft") toggle(event.key === "ArrowRight");
    };
    return actionable(element, () => app.reveal(row.longest));
  };
  const lines = (key: number, depth: number): HTMLElement[] => {
    const [below, limit] = [children.get(key) ?? [], limits.get(key) ?? PAGE];
    const listed = below.filter((row, at) => at < limit || row.key === current || open.has(row.key));
    const found = listed.flatMap((row) => [
      line(row, depth, rows.get(key)?.total ?? null),
      ...(open.has(row.key) ? lines(row.key, depth + 1) : []),
    ]);
    const more = button(`Show more of ${count(below.length)}`, () => {
      limits.set(key, 3 * limit);
      draw();
    });
    return listed.length < below.length ? [...found, h("tr", {}, h("td", { class: "text" }, more))] : found;
  };
  const draw = () => fill(body, ...lines(-1, 0));
  draw();
  const head = h("tr", {}, h("th", { class: "text" }, "Name"), ...TITLES.map((title) => h("th", {}, title)));
  return [h("table", { class: "grid", role: "treegrid" }, h("thead", {}, head), body)];
}
