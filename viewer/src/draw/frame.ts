import type { Span } from "../data/run";
import type { Shown } from "../data/shown";
import { duration } from "../format";
import { drawSeries, drawStates } from "./charts";
import { drawHandovers } from "./handovers";
import { drawLanes } from "./lanes";
import { LANE_HEIGHT, type Layout, PIN_WIDTH, type Row, RULER_HEIGHT } from "./layout";
import { drawRuler, rulerTitle } from "./ruler";
import { FONT, fitted, type Scene, xOf } from "./scene";
import { type Arrow, drawAwaited, drawSelection } from "./selection";

export interface Frame {
  layout: Layout;
  shown: Shown;
  scroll: number;
  height: number;
  scope: number;
  selected: number;
  arrows: Arrow[];
  awaited: number[];
  /** If given, only this span is to be read. */
  only: Span | null;
}

function drawHeader(scene: Scene, row: Row): void {
  const { context, palette } = scene;
  const across = scene.left + scene.width;
  context.fillStyle = palette.get(row.isGroup ? "band" : "faint-line");
  if (row.isGroup) context.fillRect(0, row.top, across, row.height);
  else context.fillRect(0, row.top + row.height - 1, across, 1);
  context.font = row.isGroup ? `600 ${FONT}` : FONT;
  context.fillStyle = palette.get(row.isGroup ? "text" : "quiet");
  const y = row.top + Math.min(row.height, 21) / 2;
  context.fillText(
    fitted(
      context,
      row.title,
      row.isGroup ? across : scene.left - 20 - PIN_WIDTH * Number(Boolean(row.track)),
    ),
    20,
    y,
  );
  context.font = FONT;
  const lanes = row.lanes ?? [];
  const isFolded = row.isCollapsed || lanes.some((lane) => lane.height < LANE_HEIGHT);
  if (row.isGroup || isFolded || lanes.length > 1)
    context.fill(new Path2D(isFolded ? `M9 ${y - 4} v7 l5 -3.5 z` : `M7 ${y - 3} h8 l-4 5 z`));
  if (row.track) {
    context.fillStyle = palette.get(row.isPinned ? "accent" : "line");
    context.fill(
      new Path2D(`M${scene.left - 12} ${y - 5} h6 l-1 4 l2 2 h-3.5 l-0.5 4 l-0.5 -4 h-3.5 l2 -2 z`),
    );
  }
}

/** A veil over all that lies outside a span. */
function veil(scene: Scene, [from, to]: Span, top: number, height: number): void {
  const { context } = scene;
  context.globalAlpha = 0.7;
  context.fillStyle = scene.palette.get("page");
  context.fillRect(0, top, xOf(scene, from), height);
  context.fillRect(xOf(scene, to), top, 1e5, height);
  context.globalAlpha = 1;
}

function clipped(scene: Scene, box: [number, number, number, number], draw: () => void): void {
  scene.context.save();
  scene.context.beginPath();
  scene.context.rect(...box);
  scene.context.clip();
  draw();
  scene.context.restore();
}

export function drawFrame(scene: Scene, frame: Frame): void {
  const { context, palette, left, width } = scene;
  const inSight = (each: { top: number; height: number }) =>
    each.top + each.height > frame.scroll && each.top < frame.scroll + frame.height - RULER_HEIGHT;
  const rows = frame.layout.rows.filter(inSight);
  clipped(scene, [0, RULER_HEIGHT, left + width, frame.height], () => {
    context.translate(0, RULER_HEIGHT - frame.scroll);
    for (const row of rows) drawHeader(scene, row);
    clipped(scene, [left, frame.scroll, width, frame.height], () => {
      for (const { states, series, top, height } of rows) {
        if (states) drawStates(scene, states, top + 2, height - 5);
        if (series) drawSeries(scene, series, top + 2, height - 4);
      }
      drawLanes(
        scene,
        frame.shown,
        frame.layout.lanes.filter((lane) => lane.height > 0 && inSight(lane)),
      );
      drawHandovers(scene, frame.layout);
      if (frame.only) veil(scene, frame.only, frame.scroll, frame.height);
      drawAwaited(scene, frame.layout, frame.awaited);
      if (frame.selected >= 0) drawSelection(scene, frame.layout, frame.selected, frame.arrows);
    });
  });
  clipped(scene, [left, 0, width, RULER_HEIGHT], () => drawRuler(scene, frame.scope));
  context.fillStyle = palette.get("line");
  context.fillRect(0, RULER_HEIGHT - 1, left + width, 1);
  context.fillStyle = palette.get("quiet");
  context.fillText(rulerTitle(scene), 8, 10);
  context.fillText(`${duration(scene.to - scene.from)} in view`, 8, 27.5);
}
