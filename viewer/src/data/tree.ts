import { type Run, WHOLE_RUN } from "./run";
import { type Total, totals } from "./sums";

export interface TreeRow extends Total {
  self: number;
}

const known = new WeakMap<Run, { counted: Float64Array; self: Float64Array }>();

/** What each event counts for in the tree, and that less its children, wherever they lie. */
function times(run: Run): { counted: Float64Array; self: Float64Array } {
  let found = known.get(run);
  if (!found) {
    const [{ start, end, parent, node }, { overlaps, unseen }] = [run.events, run.data];
    const counted = end.map((time, event) => time - start[event]);
    for (const [at, event] of overlaps.event.entries()) counted[event] -= overlaps.ns[at];
    const self = counted.slice();
    for (const [at, event] of unseen.event.entries()) self[event] -= unseen.ns[at];
    for (let event = 0; event < run.count; event++)
      if (node[event] >= 0 && parent[event] >= 0) self[parent[event]] -= counted[event];
    found = { counted, self };
    known.set(run, found);
  }
  return found;
}

/** The rows below each node, where -1 is the root. */
export function branches(run: Run, scope: number): Map<number, TreeRow[]> {
  const [{ node, iteration }, { nodeParent }, { counted, self }] = [run.events, run.data, times(run)];
  const rows = new Map(
    totals(run, scope, (event) => node[event]).map((row) => [row.key, { ...row, total: 0, self: 0 }]),
  );
  for (let event = 0; event < run.count; event++) {
    const row =
      node[event] >= 0 && (scope === WHOLE_RUN || iteration[event] === scope) && rows.get(node[event]);
    if (!row) continue;
    row.total += counted[event];
    row.self += Math.max(self[event], 0);
  }
  const children = new Map<number, TreeRow[]>();
  for (const row of [...rows.values()].sort((a, b) => b.total - a.total)) {
    let above = nodeParent[row.key];
    while (above >= 0 && !rows.has(above)) above = nodeParent[above]; // it began before this iteration
    if (!children.get(above)?.push(row)) children.set(above, [row]);
  }
  return children;
}
