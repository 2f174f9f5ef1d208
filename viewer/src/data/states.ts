import { clamp, first } from "./search";
import type { States } from "./types";

const STRIDE = 32;

/** The time in each state over any span, from running totals kept at every STRIDE-th change. */
export class StateSums {
  private readonly totals: Float64Array;

  constructor(readonly states: States) {
    const { labels, label, start } = states;
    const running = new Float64Array(labels.length);
    this.totals = new Float64Array((Math.floor(label.length / STRIDE) + 1) * labels.length);
    for (let at = 0; at <= label.length; at++) {
      if (at % STRIDE === 0) this.totals.set(running, (at / STRIDE) * labels.length);
      if (at < label.length) running[label[at]] += start[at + 1] - start[at];
    }
  }

  until(time: number, sums: Float64Array = new Float64Array(this.states.labels.length)): Float64Array {
    const { label, start } = this.states;
    const end = clamp(time, start[0], start[label.length]);
    const last = first(0, label.length, (at) => start[at + 1] > end);
    const mark = Math.floor(last / STRIDE);
    for (let each = 0; each < sums.length; each++) sums[each] = this.totals[mark * sums.length + each];
    for (let at = mark * STRIDE; at < last; at++) sums[label[at]] += start[at + 1] - start[at];
    if (last < label.length) sums[label[last]] += end - start[last];
    return sums;
  }

  between(from: number, to: number): Map<string, number> {
    const [before, after] = [this.until(from), this.until(to)];
    return new Map(this.states.labels.map((name, at) => [name, after[at] - before[at]]));
  }
}
