import { capitalised, count, duration } from "../format";
import type { App } from "../state/app";
import { button, type Child, h } from "./dom";

const MAX_BARS = 300;

/** A bar for each iteration, or in a long run for the longest of each few. A click opens it. */
export function iterations(app: App): Child[] {
  const [{ run, scope }, edges] = [app, app.run.data.iterationEdges];
  const length = (at: number) => edges[at + 1] - edges[at];
  const each = Math.ceil(run.iterations / MAX_BARS);
  const shown: number[] = [];
  for (let at = 0; at < run.iterations; at++) {
    const bar = Math.floor(at / each);
    if (at % each === 0 || length(at) > length(shown[bar])) shown[bar] = at;
  }
  // A warm-up can be so long that it would flatten the rest.
  const { warmup_count: warmup, max_ns: longest, median_ns: median } = run.data.report.iterations;
  const top = (longest ?? 1) * 1.1;
  const bars = shown.map((at, bar) => {
    const text = `${capitalised(run.noun)} ${count(at + 1)}: ${duration(length(at))}`;
    const element = button("", () => app.setScope(at), {
      title: text,
      "aria-label": text,
      "aria-pressed": `${Math.floor(scope / each) === bar}`,
      "data-key": `${bar}`,
      class: at < (warmup ?? 0) ? "warmup" : "",
    });
    element.style.setProperty("--height", `${Math.min((100 * length(at)) / top, 100)}%`);
    return element;
  });
  const grouped = each > 1 ? ` Each bar is the longest of ${count(each)}.` : "";
  const said = `Median ${duration(median)}; the longest after the warm-up takes ${duration(longest)}.${grouped}`;
  return [h("p", { class: "empty" }, said), h("div", { class: "bars" }, ...bars)];
}
