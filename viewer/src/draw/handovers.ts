import { first } from "../data/search";
import type { Layout } from "./layout";
import { type Scene, xOf } from "./scene";

const MAX_ARROWS = 80; // more would hide the events

/** An arrow for each item that one thread handed to another, between their rows of states. */
export function drawHandovers(scene: Scene, layout: Layout): void {
  const [{ context, run }, { giver, given, taker, taken }] = [scene, scene.run.data.handovers];
  const [low, high] = [scene.from, scene.to].map((time) => first(0, taken.length, (at) => taken[at] >= time));
  if (high === low || high - low > MAX_ARROWS) return;
  const rows = run.threads.map((states) => layout.rows.find((row) => row.states === states));
  context.strokeStyle = context.fillStyle = scene.palette.get("quiet");
  context.lineWidth = 1;
  for (let at = low; at < high; at++) {
    const [source, target] = [rows[giver[at]], rows[taker[at]]];
    if (!source || !target) continue;
    const [x0, y0] = [xOf(scene, given[at]), source.top + source.height / 2];
    const [x1, y1] = [xOf(scene, taken[at]), target.top + target.height / 2];
    const down = Math.sign(y1 - y0);
    context.stroke(new Path2D(`M${x0} ${y0} C${x0} ${(y0 + y1) / 2} ${x1} ${(y0 + y1) / 2} ${x1} ${y1}`));
    context.fill(new Path2D(`M${x1} ${y1} l-3 ${-6 * down} h6 z`));
  }
}
