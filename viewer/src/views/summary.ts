import { capitalised, duration, percent, UNKNOWN } from "../format";
import type { App } from "../state/app";
import { empty, fill, h, swatch } from "./dom";

const NO_GPU = "No GPU work was recorded. Record with gpuwhy run, or nsys profile -t cuda,nvtx,osrt.";

function figure(
  key: string,
  title: string,
  ns: number | undefined,
  whole: number,
  help: string,
): HTMLElement {
  const text = ns === undefined ? UNKNOWN : percent(ns, whole);
  return h(
    "div",
    { class: "figure", "data-figure": key, "data-ns": ns, title: help },
    h("b", {}, text),
    title,
  );
}

function partition(app: App, time: Map<string, number>, whole: number): HTMLElement[] {
  const { labels, busyLabels } = app.payload;
  const rank = (label: string) => Number(busyLabels.includes(label));
  const parts = [...time].filter(([, ns]) => ns > 0).sort((a, b) => rank(b[0]) - rank(a[0]) || b[1] - a[1]);
  const pieces = parts.map(([label, ns]) => {
    const piece = swatch(`state-${label}`);
    piece.style.flexGrow = `${(1000 * ns) / whole}`;
    return piece;
  });
  const rows = parts.map(([label, ns]) =>
    h(
      "tr",
      { "data-label": label, "data-ns": ns },
      h("td", { class: "name", title: labels[label] }, swatch(`state-${label}`), capitalised(labels[label])),
      h("td", {}, duration(ns)),
      h("td", { class: "quiet" }, percent(ns, whole)),
    ),
  );
  const idle = parts.findIndex(([label]) => !rank(label));
  if (idle >= 0)
    rows.splice(idle, 0, h("tr", {}, h("th", { class: "text", colspan: 3 }, "The GPU is idle during")));
  return [h("div", { class: "stack" }, ...pieces), h("table", {}, ...rows)];
}

/** Where the time went, for the part of the run that is in view. */
export function summary(app: App): HTMLElement {
  const [title, body, chooser] = [
    h("span", { class: "quiet" }),
    h("div"),
    h("select", { "aria-label": "GPU" }),
  ];
  const update = () => {
    const { run } = app;
    const [from, to] = [
      Math.max(Math.round(app.view[0]), 0),
      Math.min(Math.round(app.view[1]), run.data.length),
    ];
    const [gpu, cpu] = [run.gpus[chooser.selectedIndex]?.between(from, to), run.cpu?.between(from, to)];
    const sum = (time: Map<string, number> | undefined, labels: string[]) =>
      time && labels.reduce((total, label) => total + (time.get(label) ?? 0), 0);
    const thread = run.cpu?.states.group ?? "The main thread";
    title.textContent = `${duration(Math.max(to - from, 0))} in view`;
    fill(
      body,
      h(
        "div",
        { class: "figures" },
        figure(
          "gpu",
          "GPU busy",
          sum(gpu, app.payload.busyLabels),
          to - from,
          "Overlapping streams count once",
        ),
        figure(
          "cpu",
          "CPU working",
          sum(cpu, ["own", "calls"]),
          to - from,
          `${thread} is not waiting for the GPU or in a recorded OS call`,
        ),
        figure(
          "waiting",
          "CPU waits for GPU",
          gpu && sum(cpu, ["waiting"]),
          to - from,
          `${thread} is blocked on GPU work`,
        ),
      ),
      ...(gpu ? partition(app, gpu, to - from) : [empty(NO_GPU)]),
    );
  };
  chooser.onchange = update;
  app.store.watch(["active"], () => {
    fill(chooser, ...app.run.gpus.map((gpu) => h("option", {}, gpu.states.group)));
    chooser.hidden = app.run.gpus.length < 2;
  });
  app.store.watch(["views", "active"], update);
  return h(
    "section",
    { class: "summary", "aria-label": "Summary" },
    h("h2", {}, "Summary", title),
    chooser,
    body,
  );
}
