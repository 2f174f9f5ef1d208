import type { Layout } from "./layout";
import { type Scene, xOf } from "./scene";

export interface Arrow {
  from: number;
  to: number;
  /** From the end of some work to the end of the call that waited for it; else from a launch to its work. */
  isWait: boolean;
}

const MAX_ARROWS = 60;

export function arrowsOf(scene: Pick<Scene, "run">, event: number): Arrow[] {
  const { parent, link, shape } = scene.run.events;
  const isWork = shape[event] >= 0;
  const launched = scene.run.children(event).filter((child) => shape[child] >= 0);
  const waits = isWork ? [link.indexOf(event), event] : [event, link[event]];
  return [
    ...launched.slice(0, MAX_ARROWS).map((to) => ({ from: event, to, isWait: false })),
    { from: isWork ? parent[event] : -1, to: event, isWait: false },
    { from: waits[1], to: waits[0], isWait: true },
  ].filter((arrow) => arrow.from >= 0 && arrow.to >= 0);
}

export function drawSelection(scene: Scene, layout: Layout, event: number, arrows: Arrow[]): void {
  const { context, run } = scene;
  const { start, end } = run.events;
  const laneOf = (each: number) => layout.lanes[run.lane(each)];
  const outline = (each: number, width: number) => {
    const [left, { top, height }] = [xOf(scene, start[each]), laneOf(each)];
    context.lineWidth = width;
    context.strokeRect(left - 0.5, top - 0.5, Math.max(xOf(scene, end[each]) - left, 2), height);
  };
  context.strokeStyle = context.fillStyle = scene.palette.get("text");
  outline(event, 2);
  for (const arrow of arrows) {
    const times = arrow.isWait ? end : start;
    const [x0, x1] = [xOf(scene, times[arrow.from]), xOf(scene, times[arrow.to])];
    const [source, target] = [laneOf(arrow.from), laneOf(arrow.to)];
    const down = Math.sign(target.top - source.top);
    const [y0, y1] = [
      source.top + (down > 0 ? source.height : 0),
      target.top + (down > 0 ? 0 : target.height),
    ];
    outline(arrow.from === event ? arrow.to : arrow.from, 1);
    context.lineWidth = 1.4;
    context.setLineDash(arrow.isWait ? [4, 3] : []);
    context.beginPath();
    context.moveTo(x0, y0);
    context.bezierCurveTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2, x1, y1 - 5 * down);
    context.stroke();
    context.setLineDash([]);
    context.fill(new Path2D(`M${x1} ${y1} l-4 ${-7 * down} h8 z`));
  }
}

/** A bar under all the work that the selected call waited for. */
export function drawAwaited(scene: Scene, layout: Layout, work: number[]): void {
  const [{ context, run }, { start, end }] = [scene, scene.run.events];
  let [drawnLane, drawnUntil] = [-1, 0];
  context.fillStyle = scene.palette.get("allocation");
  for (const event of work) {
    if (end[event] < scene.from || start[event] > scene.to) continue;
    const [lane, right] = [run.lane(event), xOf(scene, end[event])];
    if (lane === drawnLane && right < drawnUntil) continue;
    const [left, { top, height }] = [xOf(scene, start[event]), layout.lanes[lane]];
    context.fillRect(left, top + height - 3, Math.max(right - left, 1), Math.min(height, 3));
    [drawnLane, drawnUntil] = [lane, Math.max(right, left + 1)];
  }
}
