import { clamp, first } from "./search";
import { StateSums } from "./states";
import type { Events, RunData, Spot, Track } from "./types";

export type Span = [from: number, to: number];

export const WHOLE_RUN = -1;

/** One capture, and the ways from one of its events to another. */
export class Run {
  readonly events: Events;
  readonly count: number;
  private present?: Set<number>;
  readonly iterations: number;
  readonly gpus: StateSums[];
  readonly cpus: StateSums[];
  readonly threads: StateSums[];

  constructor(
    readonly data: RunData,
    readonly categories: string[],
  ) {
    this.events = data.events;
    this.count = data.events.start.length;
    this.iterations = data.partial ? 0 : Math.max(data.iterationEdges.length - 1, 0);
    this.gpus = data.gpus.map((states) => new StateSums(states));
    this.cpus = data.cpus.map((states) => new StateSums(states));
    this.threads = data.threads.map((states) => new StateSums(states));
  }

  get title(): string {
    const files = this.data.report.sources.map((source) => source.path.split(/[\\/]/).at(-1));
    return files.length > 2 ? `${files[0]} and ${files.length - 1} more` : files.join(", ");
  }

  get noun(): string {
    return this.data.report.iterations.noun ?? "iteration";
  }

  span(scope: number): Span {
    const { iterationStarts: starts, iterationEdges: edges } = this.data;
    const [from, to] = scope === WHOLE_RUN ? [0, this.data.length] : [starts[scope], edges[scope + 1]];
    return [from, Math.max(to, from + 1)];
  }

  iterationAt(time: number): number {
    const edges = this.data.iterationEdges;
    return clamp(first(0, edges.length, (at) => edges[at] > time) - 1, 0, this.iterations - 1);
  }

  has(...categories: string[]): boolean {
    this.present ??= new Set(this.events.category);
    return categories.some((name) => this.present?.has(this.categories.indexOf(name)));
  }

  label(name: number): string {
    return this.data.shortNames[name] ?? this.data.names[name];
  }

  category(event: number): string {
    return this.categories[this.events.category[event]];
  }

  duration(event: number): number {
    return this.events.end[event] - this.events.start[event];
  }

  lane(event: number): number {
    const edges = this.data.laneEdges;
    return first(0, edges.length, (at) => edges[at] > event) - 1;
  }

  track(event: number): Track {
    const [lane, tracks] = [this.lane(event), this.data.tracks];
    return tracks[first(0, tracks.length, (at) => tracks[at].first_lane + tracks[at].lanes > lane)];
  }

  spots(event: number): Spot[] {
    return this.data.code.places[this.events.place[event]] ?? [];
  }

  definitions(identifier: string | undefined): Spot[] {
    const known = this.data.code.definitions;
    return identifier !== undefined && Object.hasOwn(known, identifier) ? known[identifier] : [];
  }

  /** What an event called or launched, in order of time. */
  children(event: number): number[] {
    const { parent, start } = this.events;
    const found: number[] = [];
    for (let at = parent.indexOf(event); at >= 0; at = parent.indexOf(event, at + 1)) found.push(at);
    return found.sort((a, b) => start[a] - start[b]);
  }

  /** The wanted event that starts next after a moment, or last before it. Ties go by position. */
  nearest(wanted: (event: number) => boolean, time: number, tie: number, step: 1 | -1): number {
    const start = this.events.start;
    let best = -1;
    for (let at = step > 0 ? 0 : this.count - 1; at >= 0 && at < this.count; at += step) {
      if ((start[at] - time || at - tie) * step <= 0) continue;
      if ((best < 0 || (start[at] - start[best]) * step < 0) && wanted(at)) best = at;
    }
    return best;
  }

  longest(wanted: (event: number) => boolean): number {
    let best = -1;
    for (let at = 0; at < this.count; at++) {
      if (wanted(at) && (best < 0 || this.duration(at) > this.duration(best))) best = at;
    }
    return best;
  }
}
