import { WHOLE_RUN } from "../data/run";
import { capitalised, count } from "../format";
import type { App } from "../state/app";
import { button, fill, h } from "./dom";
import { missing, type Tab, tabsOf } from "./panes";

const SETTLE_MS = 120;

/** Scroll the selected row into sight, if it is not. */
function showSelected(panel: HTMLElement): void {
  const row = panel.querySelector('tr[aria-selected="true"]')?.getBoundingClientRect();
  const box = panel.getBoundingClientRect();
  if (row && (row.top < box.top + 56 || row.bottom > box.bottom))
    panel.scrollTop += row.top - box.top - box.height / 3;
}

export function tabs(app: App): HTMLElement {
  let all = tabsOf(app);
  const more = h("p", { class: "more" });
  const [list, note, panel] = [
    h("div", { role: "tablist" }),
    h("span", { class: "quiet" }),
    h("div", { role: "tabpanel", tabindex: 0 }),
  ];
  const current = () => all.find((tab) => tab.id === app.state.tab) ?? all[0];
  let [drawn, timer] = ["", 0];
  list.onkeydown = (event) => {
    const step = { ArrowLeft: all.length - 1, ArrowRight: 1 }[event.key];
    const next = step && (list.children[(all.indexOf(current()) + step) % all.length] as HTMLElement);
    if (next) {
      next.focus();
      next.click();
    }
  };
  app.store.watch(["tab", "active", "scopes", "selected", "hidden", "thresholdMs", "code"], () => {
    all = tabsOf(app);
    fill(more, missing(app));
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
    const scope = isScoped ? `${capitalised(app.run.noun)} ${count(app.scope + 1)}` : "Whole run";
    note.textContent =
      tab.follows === "view"
        ? "In view"
        : tab.id === "compare"
          ? `For one ${app.payload.comparison?.unit}`
          : scope;
    if (!isNew && !tab.follows) return;
    const scroll = isNew ? 0 : panel.scrollTop;
    panel.setAttribute("aria-label", tab.title);
    fill(panel, ...tab.content(app));
    panel.scrollTop = scroll;
    if (panel.isConnected) showSelected(panel);
    else queueMicrotask(() => showSelected(panel));
  });
  app.store.watch(["views", "area"], () => {
    clearTimeout(timer);
    timer = window.setTimeout(
      () => current().follows === "view" && fill(panel, ...current().content(app)),
      SETTLE_MS,
    );
  });
  return h("section", { class: "tabs" }, h("div", { class: "tab-bar" }, list, note), panel, more);
}
