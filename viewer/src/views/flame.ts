import { count, duration, percent } from "../format";
import type { App } from "../state/app";
import { type Child, empty, h } from "./dom";

const NARROWEST = 0.004; // of the whole

interface Frame {
  weight: number;
  below: Map<string, Frame>;
}

function merged(app: App): Frame {
  const [{ stacks, time, weight, stack }, [from, to]] = [app.run.data.samples, app.state.area ?? app.view];
  const sums = new Float64Array(stacks.length);
  for (let at = 0; at < time.length; at++)
    if (time[at] >= from && time[at] < to) sums[stack[at]] += weight[at];
  const root: Frame = { weight: 0, below: new Map() };
  for (const [at, sum] of sums.entries()) {
    if (!sum || !stacks[at].length) continue;
    let frame = root;
    root.weight += sum;
    for (const name of stacks[at]) {
      const inner = frame.below.get(name) ?? { weight: 0, below: new Map() };
      frame.below.set(name, inner);
      inner.weight += sum;
      frame = inner;
    }
  }
  return root;
}

/** The CPU samples of the marked area, or else of the part in view. Callers are on top. */
export function flame(app: App): Child[] {
  const [root, { isOfLines }] = [merged(app), app.run.data.samples];
  if (!root.weight) return [empty("No sample lies in view. Zoom out.")];
  const amount = (weight: number) => (isOfLines ? duration(weight) : `${count(weight)} samples`);
  const row = (above: Frame): HTMLElement => {
    const frames = [...above.below]
      .filter(([, frame]) => frame.weight >= NARROWEST * root.weight)
      .sort((a, b) => b[1].weight - a[1].weight);
    const boxes = frames.map(([name, frame]) => {
      const title = `${name}\n${amount(frame.weight)}, ${percent(frame.weight, root.weight)}`;
      const box = h("div", {}, h("span", { title, class: `tint${name.length % 3}` }, name), row(frame));
      box.style.width = `${(100 * frame.weight) / above.weight}%`;
      return box;
    });
    return h("div", { class: "frames" }, ...boxes);
  };
  const what = isOfLines ? "Where Python's threads were, running or waiting" : "What ran on the CPU";
  return [
    h(
      "div",
      { class: "flame" },
      h("p", { class: "quiet" }, `${what}: ${amount(root.weight)} over all threads.`),
      row(root),
    ),
  ];
}
