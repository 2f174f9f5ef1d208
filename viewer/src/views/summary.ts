import { WHOLE_RUN } from "../data/run";
import { capitalised, duration, percent } from "../format";
import type { App } from "../state/app";
import { empty, fill, h, stack, swatch } from "./dom";

const NO_GPU = "No GPU work was recorded. Record with gpuwhy run, or nsys profile -t cuda,nvtx,osrt.";

function figure(
  key: string,
  title: string,
  ns: number | undefined,
  whole: number,
  help: string,
): HTMLElement | null {
  if (ns === undefined) return null;
  const text = percent(ns, whole);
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
  return [stack(parts.map(([label, ns]) => [`state-${label}`, ns])), h("table", {}, ...rows)];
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
    const [begins, ends] = run.span(app.scope);
    const isOneIteration =
      app.scope !== WHOLE_RUN &&
      app.view[0] === begins &&
      app.view[1] >= ends &&
      (app.view[1] === ends || app.runs.length > 1);
    const span = app.state.area ?? (isOneIteration ? [run.data.iterationEdges[app.scope], ends] : app.view);
    const [from, to] = [Math.max(Math.round(span[0]), 0), Math.min(Math.round(span[1]), run.data.length)];
    const feeder = run.cpus[app.state.gpu];
    const [gpu, cpu] = [run.gpus[app.state.gpu]?.between(from, to), feeder?.between(from, to)];
    chooser.selectedIndex = app.state.gpu;
    const sum = (time: Map<string, number> | undefined, labels: string[]) =>
      time && labels.reduce((total, label) => total + (time.get(label) ?? 0), 0);
    const thread = feeder?.states.group;
    title.textContent = `${duration(Math.max(to - from, 0))} ${app.state.area ? "marked" : isOneIteration ? `of ${run.noun} ${app.scope + 1}` : "in view"}`;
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
      h(
        "p",
        { class: "footnote" },
        thread && `The CPU is ${thread}. `,
        "Filters do not apply here",
        gpu ? ", and a copy that overlaps a kernel counts as the kernel." : ".",
      ),
    );
  };
  chooser.onchange = () => app.store.set({ gpu: chooser.selectedIndex });
  app.store.watch(["active"], () => {
    fill(chooser, ...app.run.gpus.map((gpu) => h("option", {}, gpu.states.group)));
    chooser.hidden = app.run.gpus.length < 2;
  });
  app.store.watch(["views", "scopes", "area", "gpu", "active"], update);
  return h(
    "section",
    { class: "summary", "aria-label": "Summary" },
    h("h2", {}, "Summary", title),
    chooser,
    body,
  );
}
