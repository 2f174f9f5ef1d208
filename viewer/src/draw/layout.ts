import type { Run } from "../data/run";
import type { StateSums } from "../data/states";
import type { Series, Track } from "../data/types";

export const LABEL_WIDTH = 150;
export const RULER_HEIGHT = 38;
export const PIN_WIDTH = 18;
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
  isCollapsed?: boolean;
  isPinned?: boolean;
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

/** What the user has done to the rows. */
export interface Arrangement {
  opened: Map<Track, boolean>;
  pinned: Set<Track>;
  collapsed: Set<string>;
}

const PINNED = "Pinned";

/** How many outer lanes only wrap the iterations. What happens inside one tells more. */
function wrappers(run: Run, track: Track): number {
  const edges = run.data.laneEdges.subarray(track.first_lane, track.first_lane + track.lanes + 1);
  const inside = edges.findIndex((edge, level) => edges[level + 1] - edge > 1.5 * run.iterations);
  return Math.max(inside, 0);
}

function lanesOf(run: Run, track: Track, full: number, from: number): Lane[] {
  const skipped = Math.max(Math.min(wrappers(run, track), track.lanes - full), 0);
  const thin = Math.max(Math.min(THIN, Math.floor(36 / Math.max(track.lanes - full, 1))), 1);
  let top = from;
  return Array.from({ length: track.lanes }, (_, level) => {
    const height = level >= skipped && level < skipped + full ? LANE_HEIGHT : track.lanes === 1 ? 13 : thin;
    top += height;
    return { lane: track.first_lane + level, top: top - height, height };
  });
}

function arranged(run: Run, { opened, pinned, collapsed }: Arrangement, labelled: number): Layout {
  const layout: Layout = { rows: [], lanes: [], height: 0, essential: 0 };
  const { tracks, series } = run.data;
  const add = (row: Omit<Row, "top">) => {
    layout.rows.push({ ...row, top: layout.height });
    layout.height += row.height;
  };
  const addGroup = (title: string) => {
    add({ title, height: GROUP_HEIGHT, isGroup: true, isCollapsed: collapsed.has(title) });
    return !collapsed.has(title);
  };
  const addSeries = () => {
    const height = (tracks.length ? CHART_HEIGHT : 2 * CHART_HEIGHT) + PADDING;
    if (series.length && addGroup("Counters"))
      for (const each of series) add({ title: each.name, height, series: each });
  };
  const addTrack = (track: Track, isShown: boolean) => {
    const isOpen = opened.get(track);
    const full = isOpen ? Infinity : isOpen === false || track.minor ? 0 : labelled;
    const lanes = lanesOf(run, track, full, layout.height + 2);
    for (const lane of lanes)
      layout.lanes[lane.lane] = isShown ? lane : { ...lane, top: layout.height - 2, height: 0 };
    const height = Math.max(
      lanes.reduce((sum, lane) => sum + lane.height, PADDING),
      17,
    );
    if (isShown && lanes.length)
      add({ title: track.title, height, track, lanes, isPinned: pinned.has(track) });
  };
  const showsPinned = pinned.size > 0 && addGroup(PINNED);
  for (const track of pinned) addTrack(track, showsPinned);
  const gpuGroups = new Set([...run.data.gpus.map((gpu) => gpu.group), "Accelerators"]);
  const lastGpu = tracks.findLastIndex((track) => gpuGroups.has(track.group));
  for (const [at, track] of tracks.entries()) {
    if (track.group !== tracks[at - 1]?.group && addGroup(track.group)) {
      const states = [...run.gpus, ...run.threads].find((each) => each.states.group === track.group);
      const isGpu = gpuGroups.has(track.group);
      if (states)
        add({
          title: isGpu ? "Busy or idle" : "State",
          height: (isGpu ? CHART_HEIGHT - 6 : 12) + PADDING,
          states,
        });
    }
    if (!pinned.has(track)) addTrack(track, !collapsed.has(track.group));
    if (track.group === (run.data.gpus[0] ?? tracks[0]).group) layout.essential = layout.height;
    if (at === lastGpu) addSeries();
  }
  if (lastGpu < 0) addSeries();
  return layout;
}

/** Deep tracks keep as many full lanes as leave the GPU in sight. The rest are thin until opened. */
export function layOut(run: Run, arrangement: Arrangement, room: number): Layout {
  let labelled = 12;
  while (labelled > 1 && arranged(run, { ...arrangement, opened: new Map() }, labelled).essential > room)
    labelled--;
  return arranged(run, arrangement, labelled);
}
