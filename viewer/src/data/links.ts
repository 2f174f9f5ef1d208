/** From a wait, a layer or a finding to the events that it stands for. */

import type { Run, Span } from "./run";
import { first } from "./search";
import type { Evidence, Track } from "./types";

const OWN_STREAM_SHARE = 0.9;

export function overlap(run: Run, event: number, [from, to]: Span): number {
  return Math.max(Math.min(run.events.end[event], to) - Math.max(run.events.start[event], from), 0);
}

/** The events of some tracks that touch a span. */
export function within(run: Run, tracks: Track[], [from, to]: Span): number[] {
  const [{ start, end }, edges, found] = [run.events, run.data.laneEdges, [] as number[]];
  for (const track of tracks) {
    for (let lane = track.first_lane; lane < track.first_lane + track.lanes; lane++) {
      const high = edges[lane + 1];
      for (let at = first(edges[lane], high, (each) => end[each] > from); at < high && start[at] < to; at++)
        found.push(at);
    }
  }
  return found;
}

/** All the work that a call waited for: that of the stream which released it if that fills the wait, else the GPU's. */
export function awaited(run: Run, call: number): { work: number[]; span: Span } {
  const last = run.events.link[call];
  if (last < 0) return { work: [], span: [0, 0] };
  const [span, stream] = [[run.events.start[call], run.events.end[last]] as Span, run.track(last)];
  const own = within(run, [stream], span);
  const filled = own.reduce((sum, event) => sum + overlap(run, event, span), 0);
  if (filled >= OWN_STREAM_SHARE * run.events.waited_ns[call]) return { work: own, span };
  const tracks = run.data.tracks.filter((track) => track.group === stream.group);
  return { work: within(run, tracks, span), span };
}

/** The GPU work that was launched inside a range. */
export function launchedIn(run: Run, range: number): number[] {
  const { parent, shape, start } = run.events;
  const found: number[] = [];
  for (let event = 0; event < run.count; event++) {
    let above = shape[event] >= 0 ? parent[event] : -1;
    while (above >= 0 && above !== range && start[above] >= start[range]) above = parent[above];
    if (above === range) found.push(event);
  }
  return found;
}

/** For idle time: the innermost host event that fills half of it, or else the work that ends it. */
function causeOf(run: Run, span: Span): number {
  const [{ tracks }, length] = [run.data, span[1] - span[0]];
  const ofMainThread = tracks.filter((track) => track.group === tracks[0].group);
  const filling = within(run, ofMainThread, span).filter(
    (event) => 2 * overlap(run, event, span) >= length && run.duration(event) < 4 * length,
  );
  filling.sort((a, b) => run.duration(a) - run.duration(b));
  const isWork = (event: number) => run.events.shape[event] >= 0;
  const next = filling[0] ?? run.nearest(isWork, span[1] - 1, 0, 1);
  return next >= 0 ? next : run.nearest(isWork, span[1], 0, -1);
}

export function locate(run: Run, evidence: Evidence): { event: number; span: Span } {
  const { start, name } = run.events;
  const from = evidence.start_ns - Number(run.data.origin);
  const span: Span = [from, from + evidence.end_ns - evidence.start_ns];
  if (evidence.kind === "idle") return { event: causeOf(run, span), span };
  let event = start.indexOf(from);
  while (event >= 0 && run.data.names[name[event]] !== evidence.name) event = start.indexOf(from, event + 1);
  return { event, span };
}

/** The time of some events inside a span, by name, the most first. */
export function byName(
  run: Run,
  events: number[],
  span: Span,
): { ns: number; count: number; longest: number }[] {
  const rows = new Map<number, { ns: number; count: number; longest: number }>();
  for (const event of events) {
    const row = rows.get(run.events.name[event]) ?? { ns: 0, count: 0, longest: event };
    row.ns += overlap(run, event, span);
    row.count++;
    if (overlap(run, event, span) > overlap(run, row.longest, span)) row.longest = event;
    rows.set(run.events.name[event], row);
  }
  return [...rows.values()].sort((a, b) => b.ns - a.ns);
}
