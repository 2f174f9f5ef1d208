/** Numbers in the words of the terminal report. */

export const UNKNOWN = "unknown";

function scaled(value: number | null, units: [number, string][], smallest: string): string {
  if (value === null || !Number.isFinite(value)) return UNKNOWN;
  for (const [factor, unit] of units) {
    const amount = Math.abs(value / factor);
    if (amount < 0.9995) continue;
    const text =
      amount >= 999.5
        ? count(value / factor)
        : (value / factor).toFixed(amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2);
    return `${text} ${unit}`;
  }
  return `${value.toFixed(0)} ${smallest}`;
}

const TIME_UNITS: [number, string][] = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];
const SIZE_UNITS: [number, string][] = [
  [1e12, "TB"],
  [1e9, "GB"],
  [1e6, "MB"],
  [1e3, "kB"],
];

export const duration = (ns: number | null): string => scaled(ns, TIME_UNITS, "ns");
export const size = (bytes: number | null): string => scaled(bytes, SIZE_UNITS, "B");
export const count = (value: number): string => Math.round(value).toLocaleString("en-US");

export function bandwidth(bytes: number, ns: number): string {
  return Number.isFinite(bytes / ns) ? `${size((bytes / ns) * 1e9)}/s` : UNKNOWN;
}

export function percent(part: number, whole = 1): string {
  const value = whole ? (100 * part) / whole : 0;
  if (value > 0 && value < 0.05) return "<0.1%";
  if (value >= 99.95 && value < 100) return ">99.9%";
  return `${value.toFixed((value > 0 && value < 9.95) || (value >= 99.5 && value < 100) ? 1 : 0)}%`;
}

/** A moment, with as many digits as it takes to tell it from one `step` later. */
export function moment(ns: number, step: number): string {
  const [factor, unit] = TIME_UNITS.find(([each]) => Math.max(Math.abs(ns), step) >= each) ?? [1, "ns"];
  return `${(ns / factor).toFixed(Math.max(Math.ceil(Math.log10(factor / step) - 1e-9), 0))} ${unit}`;
}

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

const CATEGORY_TITLES: Record<string, string> = {
  function: "Function or range",
  operator: "Library range",
  library: "Python library",
  transfer_call: "Transfer call",
  wait: "Waiting",
  other_call: "Other CUDA call",
  os_call: "OS call",
  profiler: "Profiler overhead",
};

export const categoryTitle = (name: string): string => CATEGORY_TITLES[name] ?? capitalised(name);
