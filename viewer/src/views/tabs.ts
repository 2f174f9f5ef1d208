import { WHOLE_RUN } from "../data/run";
import { capitalised, count } from "../format";
import type { App } from "../state/app";
import { codePane } from "./code";
import { diagnostics } from "./diagnostics";
import { page } from "./document";
import { button, type Child, fill, h } from "./dom";
import { layers } from "./layers";
import { ranks } from "./ranks";
import { table } from "./tables";
import { callTree } from "./tree";

interface Tab {
  id: string;
  title: string;
  content: (app: App) => Child[];
  /** What it follows, besides the run. */
  follows?: "selection" | "selection and filters";
}

function tabsOf(app: App): Tab[] {
  const { comparison, job } = app.payload;
  const follows = "selection and filters";
  const tables = (["kernels", "calls", "transfers", "ranges"] as const).map(
    (id): Tab => ({ id, title: capitalised(id), content: () => table(app, id), follows }),
  );
  const report = { id: "report", title: "Report", content: () => [page(app.run.data.overview)] };
  const always: Tab[] = [
    ...(job ? [{ id: "ranks", title: "Ranks", content: () => ranks(job) }] : []),
    ...(comparison ? [{ id: "compare", title: "Comparison", content: () => [page(comparison)] }] : []),
    { id: "diagnostics", title: "Diagnostics", content: diagnostics },
  ];
  const network: Tab = { id: "layers", title: "Layers", content: layers, follows: "selection" };
  if (!app.runs.some((run) => run.data.length))
    return app.run.data.report.layers ? [network, ...always, report] : [report, ...always];
  return [
    ...always,
    { id: "tree", title: "Call tree", content: callTree, follows },
    ...tables,
    { id: "code", title: "Code", content: codePane, follows },
    network,
    report,
  ];
}

/** Scroll the selected row into sight, if it is not. */
function showSelected(panel: HTMLElement): void {
  const row = panel.querySelector('tr[aria-selected="true"]')?.getBoundingClientRect();
  const box = panel.getBoundingClientRect();
  if (row && (row.top < box.top + 56 || row.bottom > box.bottom))
    panel.scrollTop += row.top - box.top - box.height / 3;
}

export function tabs(app: App): HTMLElement {
  const all = tabsOf(app);
  const [list, note, panel] = [
    h("div", { role: "tablist" }),
    h("span", { class: "quiet" }),
    h("div", { role: "tabpanel", tabindex: 0 }),
  ];
  const current = () => all.find((tab) => tab.id === app.state.tab) ?? all[0];
  let drawn = "";
  list.onkeydown = (event) => {
    const step = { ArrowLeft: all.length - 1, ArrowRight: 1 }[event.key];
    const next = step && (list.children[(all.indexOf(current()) + step) % all.length] as HTMLElement);
    if (next) {
      next.focus();
      next.click();
    }
  };
  app.store.watch(["tab", "active", "scopes", "selected", "hidden", "thresholdMs", "code"], () => {
    const tab = current();
    const isNew = drawn !== `${tab.id} ${app.state.active}`;
    drawn = `${tab.id} ${app.state.active}`;
    const handle = (each: Tab) =>
      button(each.title, () => app.store.set({ tab: each.id }), {
        role: "tab",
        "aria-selected": `${each === tab}`,
        tabindex: each === tab ? "0" : "-1",
        "data-key": each.id,
      });
    fill(list, ...all.map(handle));
    const isScoped = tab.follows === "selection and filters" && app.scope !== WHOLE_RUN;
    note.textContent = isScoped ? `${capitalised(app.run.noun)} ${count(app.scope + 1)}` : "Whole run";
    if (!isNew && !tab.follows) return;
    const scroll = isNew ? 0 : panel.scrollTop;
    panel.setAttribute("aria-label", tab.title);
    fill(panel, ...tab.content(app));
    panel.scrollTop = scroll;
    if (panel.isConnected) showSelected(panel);
    else queueMicrotask(() => showSelected(panel));
  });
  return h("section", { class: "tabs" }, h("div", { class: "tab-bar" }, list, note), panel);
}
