import { first } from "../data/search";
import type { Shown } from "../data/shown";
import { LANE_HEIGHT, type Lane } from "./layout";
import { fitted, type Scene, xOf } from "./scene";

const FAINTEST = 110; // the alpha of a pixel that holds next to nothing, so that no event vanishes
const DIMMED = 0.2;
const LABELLED_FROM = 34;

type Labelled = [event: number, isDimmed: boolean];

const strip = document.createElement("canvas");
let image = new ImageData(1, 1);

/** One row of pixels for a lane. Each step covers a wide event or a whole pixel, so the cost follows the width. */
function paint(scene: Scene, shown: Shown, lane: number, row: Uint32Array, wide: Labelled[]): void {
  const { start, end, category, name } = scene.run.events;
  const { ids, busy, marked } = shown;
  const { from, to, palette } = scene;
  const [step, high] = [(to - from) / row.length, shown.edges[lane + 1]];
  let at = first(shown.edges[lane], high, (each) => end[ids[each]] >= from);
  while (at < high && start[ids[at]] <= to) {
    const left = Math.min(Math.max(Math.floor((start[ids[at]] - from) / step), 0), row.length - 1);
    let [event, next, alpha] = [ids[at], at + 1, 255];
    const isWide = end[event] - start[event] >= step;
    if (!isWide) {
      const edge = from + (left + 1) * step;
      let reach = 1;
      while (next + reach < high && start[ids[next + reach]] < edge) reach *= 2;
      next = first(next, Math.min(next + reach, high), (each) => start[ids[each]] >= edge);
      if (next > at + 1 && busy[next] - busy[next - 1] >= step) next--;
      const middle = (busy[at] + busy[next]) / 2;
      event = ids[first(at, next - 1, (each) => busy[each + 1] >= middle)];
      alpha = FAINTEST + (255 - FAINTEST) * Math.min((busy[next] - busy[at]) / step, 1);
    }
    const isDimmed = marked !== null && marked[next] === marked[at];
    if (marked) alpha = isDimmed ? alpha * DIMMED : 255;
    const pixel = (palette.event(category[event], name[event]).pixel | (alpha << 24)) >>> 0;
    const right = isWide ? Math.min(Math.round((end[event] - from) / step), row.length + 1) : left + 1;
    if (pixel >>> 24 >= row[left] >>> 24) row[left] = pixel;
    row.fill(pixel, left + 1, right - left > 4 ? right - 1 : right);
    if (right - left > LABELLED_FROM) wide.push([event, isDimmed]);
    at = next;
  }
}

function label(scene: Scene, [event, isDimmed]: Labelled, top: number): void {
  const { context, run } = scene;
  const { start, end, category, name } = run.events;
  const left = Math.max(xOf(scene, start[event]), scene.left);
  const room = Math.min(xOf(scene, end[event]), scene.left + scene.width) - left - 7;
  context.fillStyle = isDimmed
    ? scene.palette.get("quiet")
    : scene.palette.event(category[event], name[event]).ink;
  if (room > 20)
    context.fillText(fitted(context, run.label(name[event]), room), left + 4, top + LANE_HEIGHT / 2);
}

export function drawLanes(scene: Scene, shown: Shown, lanes: Lane[]): void {
  const across = Math.round(scene.width * devicePixelRatio);
  if (!lanes.length || across < 1) return;
  if (image.width !== across || image.height < lanes.length) {
    image = new ImageData(across, lanes.length);
    [strip.width, strip.height] = [across, lanes.length];
  }
  const pixels = new Uint32Array(image.data.buffer).fill(0);
  const labelled = lanes.map(({ lane }, row) => {
    const wide: Labelled[] = [];
    paint(scene, shown, lane, pixels.subarray(row * across, (row + 1) * across), wide);
    return wide;
  });
  strip.getContext("2d")?.putImageData(image, 0, 0);
  for (const [row, { top, height }] of lanes.entries()) {
    scene.context.drawImage(
      strip,
      0,
      row,
      across,
      1,
      scene.left,
      top,
      scene.width,
      height - Number(height > 2),
    );
    if (height === LANE_HEIGHT) for (const event of labelled[row]) label(scene, event, top);
  }
}
