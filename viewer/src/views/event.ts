import type { Run } from "../data/run";
import { isAlike, spread } from "../data/sums";
import { bandwidth, categoryTitle, count, duration, moment, percent, size, UNKNOWN } from "../format";
import type { App } from "../state/app";
import { actionable, button, type Child, empty, fill, h, swatch } from "./dom";
import { KEY_HELP } from "./keys";

const BINS = 28;
const MAX_CALLEES = 8;

type Fact = [title: string, value: string | false | null];

function facts(rows: Fact[]): HTMLElement {
  return h(
    "dl",
    {},
    ...rows.flatMap(([title, value]) => (value ? [h("dt", {}, title), h("dd", {}, value)] : [])),
  );
}

function shapeFacts(run: Run, event: number): Fact[] {
  const shape = run.data.shapes[run.events.shape[event]];
  if (!shape) return [];
  if (run.category(event) === "transfer") {
    const rate = bandwidth(shape.size_bytes ?? Number.NaN, run.duration(event));
    return [
      ["Size", size(shape.size_bytes)],
      ["Bandwidth", rate],
      ["Host memory", shape.memory],
    ];
  }
  const occupancy =
    shape.occupancy === null ? UNKNOWN : `${percent(shape.occupancy)}, limited by ${shape.occupancy_limit}`;
  return [
    ["Grid", shape.grid?.join(" × ") ?? UNKNOWN],
    ["Block", shape.block?.join(" × ") ?? UNKNOWN],
    ["Registers", shape.registers === null ? UNKNOWN : `${shape.registers} a thread`],
    ["Shared memory", size(shape.shared_bytes)],
    ["Occupancy, in theory", occupancy],
  ];
}

function timingFacts(run: Run, event: number): Fact[] {
  const { start, end, parent, shape, gpu_ns, waited_ns, critical } = run.events;
  const [track, call] = [run.track(event), shape[event] >= 0 ? parent[event] : -1];
  return [
    ["Duration", duration(run.duration(event))],
    ["Start", moment(start[event] + Number(run.data.origin), 1e3)],
    ["On", `${track.title}, ${track.group}`],
    ["Queued for", call >= 0 && duration(Math.max(start[event] - end[call], 0))],
    ["GPU time launched", gpu_ns[event] > 0 && duration(gpu_ns[event])],
    ["Waiting for the GPU", waited_ns[event] > 0 && duration(waited_ns[event])],
    ["Critical path", critical[event] === 1 && "on it"],
  ];
}

function distribution(sorted: Float64Array, own: number): Child[] {
  if (sorted.length < 2) return [];
  const [low, high] = [sorted[0], sorted[sorted.length - 1]];
  const bin = (ns: number) =>
    Math.min(
      Math.floor((BINS * Math.log((ns + 1) / (low + 1))) / Math.log((high + 2) / (low + 1))),
      BINS - 1,
    );
  const counts = new Array<number>(BINS).fill(0);
  for (const ns of sorted) counts[bin(ns)]++;
  const bars = counts.map((each, at) => {
    const bar = swatch(at === bin(own) ? "accent" : "hint");
    bar.style.height = each ? `${Math.max(100 * Math.sqrt(each / Math.max(...counts)), 4)}%` : "0";
    return bar;
  });
  const quantile = (share: number) => {
    const at = share * (sorted.length - 1);
    return sorted[Math.floor(at)] + (at % 1) * (sorted[Math.ceil(at)] - sorted[Math.floor(at)]);
  };
  const total = sorted.reduce((a, b) => a + b, 0);
  return [
    h("div", { class: "histogram", role: "img", "aria-label": "Durations, on a logarithmic scale" }, ...bars),
    h("div", { class: "ends quiet" }, h("span", {}, duration(low)), h("span", {}, duration(high))),
    facts([
      ["Total", duration(total)],
      ["Mean", duration(total / sorted.length)],
      ["Median", duration(quantile(0.5))],
      ["p99", duration(quantile(0.99))],
    ]),
  ];
}

function details(app: App, event: number): Child[] {
  const { run } = app;
  const { name, parent, link, shape } = run.events;
  const [children, shown, durations] = [run.children(event), app.shown[app.state.active], spread(run, event)];
  const go = (text: string, target: number) =>
    button(text, target < 0 ? null : () => app.reveal(target), { "data-key": text });
  const defined = run.definitions(run.data.code.kernels[name[event]]);
  const alike = (text: string, step: 1 | -1, label: string) =>
    button(text, () => app.step(isAlike(run, event), step), { "data-key": label, "aria-label": label });
  const callees = children.toSorted((a, b) => run.duration(b) - run.duration(a)).slice(0, MAX_CALLEES);
  const calleeRow = (child: number) =>
    actionable(
      h(
        "tr",
        {},
        h("td", { class: "name" }, swatch(run.category(child)), run.label(name[child])),
        h("td", {}, duration(run.duration(child))),
      ),
      () => app.reveal(child),
    );
  return [
    h(
      "p",
      { class: "event-name", title: run.data.names[name[event]] },
      swatch(run.category(event)),
      run.label(name[event]),
    ),
    h(
      "div",
      { class: "actions" },
      go("Previous", shown.beside(event, -1)),
      go("Next", shown.beside(event, 1)),
      go(shape[event] >= 0 ? "Its call" : "Caller", parent[event]),
      children.length > 0 && go(shape[children[0]] >= 0 ? "Its work" : "Callee", children[0]),
      link[event] >= 0 && go("Waited for", link[event]),
      button("Go to code", () => app.showCode(undefined), { "data-key": "code" }),
      defined.length > 0 &&
        button("Definition", () => app.showCode(defined[0]), { "data-key": "definition" }),
    ),
    facts([
      ["Kind", categoryTitle(run.category(event))],
      ...timingFacts(run, event),
      ...shapeFacts(run, event),
    ]),
    durations.length > 1 &&
      h(
        "h3",
        {},
        `All ${count(durations.length)} of this name`,
        alike("‹", -1, "Previous of this name"),
        alike("›", 1, "Next of this name"),
      ),
    ...distribution(durations, run.duration(event)),
    children.length > 1 && h("h3", {}, `Longest of ${count(children.length)} callees`),
    children.length > 1 && h("table", {}, ...callees.map(calleeRow)),
  ];
}

export function eventPane(app: App): HTMLElement {
  const body = h("div", { "aria-live": "polite" });
  app.store.watch(["selected", "active", "hidden", "thresholdMs"], () => {
    const { selected } = app.state;
    const help = () => [empty("Click an event to see its statistics."), facts(KEY_HELP as Fact[])];
    fill(body, ...(selected < 0 ? help() : details(app, selected)));
  });
  return h(
    "section",
    { class: "event", "aria-label": "Event statistics" },
    h("h2", {}, "Event statistics"),
    body,
  );
}
