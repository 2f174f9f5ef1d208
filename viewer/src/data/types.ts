/** The header that gpuwhy/viewer/payload.py writes. Times are nanoseconds, and -1 is none. */

export type Numbers = Int8Array | Int16Array | Int32Array | Float32Array | Float64Array;

export interface Events {
  start: Float64Array;
  end: Float64Array;
  name: Numbers;
  category: Numbers;
  parent: Numbers;
  link: Numbers;
  iteration: Numbers;
  node: Numbers;
  shape: Numbers;
  place: Numbers;
  gpu_ns: Numbers;
  waited_ns: Numbers;
  critical: Numbers;
}

export interface Track {
  group: string;
  title: string;
  first_lane: number;
  lanes: number;
  minor: boolean;
}

export interface Shape {
  grid: number[] | null;
  block: number[] | null;
  registers: number | null;
  shared_bytes: number | null;
  occupancy: number | null;
  occupancy_limit: string | null;
  size_bytes: number | null;
  memory: string | null;
}

export interface States {
  group: string;
  labels: string[];
  start: Float64Array;
  label: Numbers;
}

export interface Series {
  name: string;
  time: Float64Array;
  value: Float32Array;
}

export interface Location {
  file: string;
  line: number;
  function: string | null;
  by_name: boolean;
  changed: boolean;
}

export interface Spot {
  at: Location;
  file: number | null;
}

export interface CodeFile {
  path: string;
  lines: [style: string, text: string][][];
  editor: string | null;
  origins: Record<number, Spot[]>;
}

export interface Code {
  files: CodeFile[];
  places: Spot[][];
  definitions: Record<string, Spot[]>;
  kernels: Record<number, string>;
}

export interface Evidence {
  kind: string;
  name: string;
  start_ns: number;
  end_ns: number;
}

export interface Finding {
  id: string;
  title: string;
  saving_ns: number | null;
  saving_low_ns: number | null;
  saving_high_ns: number | null;
  saving_share: number | null;
  saving_kind: "estimate" | "ceiling" | null;
  minor: boolean;
  evidence: string[];
  assumption: string | null;
  fix: string;
  example: string | null;
  locations: Location[];
  events: Evidence[];
}

export interface Layer {
  name: string;
  network: string | null;
  count: number | null;
  total_ns: number | null;
  share: number | null;
  kernels: string[];
  type: string | null;
  precision: string | null;
  device: string | null;
}

export interface Report {
  sources: { path: string; format: string }[];
  simulated: boolean;
  verdict: string;
  findings: Finding[];
  notices: { id: string; text: string }[];
  iterations: { count: number | null; noun: string | null };
  devices: { name: string | null }[];
  layers: Layer[] | null;
}

export type Block =
  | { type: "Text"; text: string; style: string }
  | { type: "Heading"; text: string; detail: string }
  | { type: "Code"; text: string }
  | { type: "Item"; lead: string; text: string; below: string[]; number: number | null }
  | { type: "Table"; columns: { title: string; is_text: boolean }[]; rows: string[][] };

export interface RunData {
  report: Report;
  savings: string[];
  overview: Block[];
  networks: Block[];
  origin: string;
  length: number;
  partial: boolean;
  names: string[];
  shortNames: Record<number, string>;
  events: Events;
  laneEdges: Numbers;
  tracks: Track[];
  shapes: Shape[];
  nodeParent: number[];
  nodeName: string[];
  series: Series[];
  gpus: States[];
  cpu: States | null;
  iterationEdges: Float64Array;
  iterationStarts: Float64Array;
  code: Code;
  pathIsSampled: boolean;
}

export interface Rank {
  rank: number;
  path: string;
  length_ns: number;
  time: Record<string, number>;
  iterations: number | null;
  iteration_ns: number | null;
  late_ns: number | null;
}

export interface Job {
  verdict: string;
  ranks: Rank[];
  failures: { error: string }[];
  shown: number;
  canOpen: boolean;
}

export interface Payload {
  job: Job | null;
  runs: RunData[];
  comparison: Block[] | null;
  categories: string[];
  labels: Record<string, string>;
  busyLabels: string[];
}
