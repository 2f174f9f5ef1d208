import type { Run } from "../data/run";
import type { StateSums } from "../data/states";
import type { Series, Track } from "../data/types";

export const LABEL_WIDTH = 150;
export const RULER_HEIGHT = 38;
export const LANE_HEIGHT = 17;
const THIN = 4;
const GROUP_HEIGHT = 21;
const CHART_HEIGHT = 28;
const PADDING = 3;

export interface Lane {
  lane: number;
  top: number;
  height: number;
}

export interface Row {
  top: number;
  height: number;
  title: string;
  isGroup?: boolean;
  track?: Track;
  lanes?: Lane[];
  states?: StateSums;
  series?: Series;
}

export interface Layout {
  rows: Row[];
  lanes: Lane[];
  height: number;
  /** Where the rows of the main thread and the first GPU end. */
  essential: number;
}

function arranged(run: Run, opened: Map<Track, boolean>, labelled: number): Layout {
  const layout: Layout = { rows: [], lanes: [], height: 0, essential: 0 };
  const add = (row: Omit<Row, "top">) => {
    layout.rows.push({ ...row, top: layout.height });
    layout.height += row.height;
  };
  const addSeries = () => {
    if (run.data.series.length) add({ title: "Counters", height: GROUP_HEIGHT, isGroup: true });
    for (const series of run.data.series) add({ title: series.name, height: CHART_HEIGHT + PADDING, series });
  };
  const gpuGroups = new Set([...run.data.gpus.map((gpu) => gpu.group), "Accelerators"]);
  const lastGpu = run.data.tracks.findLastIndex((track) => gpuGroups.has(track.group));
  for (const [at, track] of run.data.tracks.entries()) {
    if (track.group !== run.data.tracks[at - 1]?.group) {
      add({ title: track.group, height: GROUP_HEIGHT, isGroup: true });
      const states = run.gpus.find((gpu) => gpu.states.group === track.group);
      if (states) add({ title: "Busy or idle", height: CHART_HEIGHT - 6 + PADDING, states });
    }
    const isOpen = opened.get(track);
    const full = isOpen ? Infinity : isOpen === false || track.minor ? 0 : labelled;
    const thin = Math.max(Math.min(THIN, Math.floor(36 / Math.max(track.lanes - full, 1))), 1);
    let top = layout.height + 2;
    const lanes = Array.from({ length: track.lanes }, (_, level) => {
      const height = level < full ? LANE_HEIGHT : track.lanes === 1 ? 13 : thin;
      top += height;
      return { lane: track.first_lane + level, top: top - height, height };
    });
    for (const lane of lanes) layout.lanes.push(lane);
    add({ title: track.title, height: Math.max(top - layout.height + 1, 17), track, lanes });
    if (track.group === (run.data.gpus[0] ?? run.data.tracks[0]).group) layout.essential = layout.height;
    if (at === lastGpu) addSeries();
  }
  if (lastGpu < 0) addSeries();
  return layout;
}

/** Deep tracks keep as many full lanes as leave the GPU in sight. The rest are thin until opened. */
export function layOut(run: Run, opened: Map<Track, boolean>, room: number): Layout {
  let labelled = 12;
  while (labelled > 2 && arranged(run, new Map(), labelled).essential > room) labelled--;
  return arranged(run, opened, labelled);
}
