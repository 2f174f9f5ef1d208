import { type Run, type Span, WHOLE_RUN } from "../data/run";
import { FILTERS } from "../data/shown";
import type { State, Store } from "./store";

const SETTLE_MS = 150;

/** The state that the address gives. What is missing or impossible takes its default. */
export function fromAddress(runs: Run[]): State {
  const given = new URLSearchParams(location.hash.slice(1));
  const numbers = (key: string) => (given.get(key) || "?").split("_").map(Number);
  const index = (value: number, below: number, otherwise: number) =>
    Number.isInteger(value) && value >= Math.min(otherwise, 0) && value < below ? value : otherwise;
  const active = index(numbers("run")[0], runs.length, 0);
  const repeats = runs.every((run) => run.iterations > 0);
  const scopes = runs.map((run, at) => {
    const scope = numbers("iteration")[at];
    return scope === WHOLE_RUN || !repeats
      ? WHOLE_RUN
      : index(scope, run.iterations, run.data.typicalIteration);
  });
  const views = runs.map((run, at): Span => {
    const [from, to] = numbers("view").slice(2 * at);
    return from < to && Math.abs(from) + Math.abs(to) < 2 ** 53 ? [from, to] : run.span(scopes[at]);
  });
  if (runs.length > 1 && !given.has("view")) {
    const longest = Math.max(...views.map(([from, to]) => to - from));
    for (const view of views) view[1] = view[0] + longest;
  }
  const [file, line] = numbers("code");
  const area = numbers("area") as Span;
  return {
    area: area[0] < area[1] && Number.isFinite(area[1] - area[0]) ? area : null,
    scrolls: runs.map((_, at) => index(numbers("scroll")[at], 2 ** 31, 0)),
    gpu: index(numbers("gpu")[0], runs[active].gpus.length, 0),
    active,
    scopes,
    views,
    selected: index(numbers("event")[0], runs[active].count, -1),
    tab: given.get("tab") ?? "",
    thresholdMs: Math.max(numbers("threshold")[0] || 0, 0),
    hidden: (given.get("hide") ?? "").split("_").filter((key) => Object.hasOwn(FILTERS, key)),
    critical: given.has("critical"),
    query: given.get("search") ?? "",
    theme: ["light", "dark"].find((theme) => theme === given.get("theme")) ?? "",
    code: index(file, runs[active].data.code.files.length, -1) >= 0 && line > 0 ? [file, line] : null,
  };
}

function toAddress(state: State): string {
  const fields = {
    run: state.active || "",
    iteration: state.scopes.join("_"),
    view: state.views.flat().map(Math.round).join("_"),
    event: state.selected < 0 ? "" : state.selected,
    area: state.area?.map(Math.round).join("_") ?? "",
    scroll: state.scrolls.some(Boolean) ? state.scrolls.map(Math.round).join("_") : "",
    gpu: state.gpu || "",
    tab: state.tab,
    threshold: state.thresholdMs || "",
    hide: state.hidden.join("_"),
    critical: state.critical ? 1 : "",
    search: state.query,
    theme: state.theme,
    code: state.code?.join("_") ?? "",
  };
  const given = Object.entries(fields).filter(([, value]) => value !== "");
  return `#${new URLSearchParams(given.map(([key, value]) => [key, `${value}`]))}`;
}

/** Returns what to call before a jump, so that Back undoes it. Jumps in one frame are one. */
export function keepInAddress(store: Store, runs: Run[]): () => void {
  // A page inside a notebook's frame has no address of its own.
  if (location.protocol === "about:") return () => {};
  let [timer, isJumping] = [0, false];
  const write = () => history.replaceState(null, "", toAddress(store.state));
  store.watch(Object.keys(store.state) as (keyof State)[], () => {
    clearTimeout(timer);
    timer = window.setTimeout(write, SETTLE_MS);
  });
  addEventListener("hashchange", () => store.set(fromAddress(runs)));
  return () => {
    if (isJumping) return;
    const before = toAddress(store.state);
    isJumping = true;
    queueMicrotask(() => {
      isJumping = false;
      if (before === toAddress(store.state)) return;
      history.replaceState(null, "", before);
      history.pushState(null, "", toAddress(store.state));
    });
  };
}
