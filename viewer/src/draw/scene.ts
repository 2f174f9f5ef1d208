import type { Run } from "../data/run";
import type { Palette } from "./palette";

export const FONT = '11px Inter, system-ui, "Segoe UI", sans-serif';

/** What every drawing step needs. Positions are CSS pixels; the plot runs from `left` for `width`. */
export interface Scene {
  context: CanvasRenderingContext2D;
  run: Run;
  palette: Palette;
  from: number;
  to: number;
  left: number;
  width: number;
}

export function xOf(scene: Scene, time: number): number {
  const x = ((time - scene.from) / (scene.to - scene.from)) * scene.width;
  return scene.left + Math.max(-1e4, Math.min(x, scene.width + 1e4));
}

/** Size a canvas for its place on this screen, and clear it. */
export function prepared(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D {
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = FONT;
  context.textRendering = "optimizeSpeed"; // no ligatures, which would alter names
  context.textBaseline = "middle";
  context.imageSmoothingEnabled = false;
  return context;
}

export function fitted(context: CanvasRenderingContext2D, text: string, room: number): string {
  const most = text.slice(0, Math.ceil(room / 3));
  const width = context.measureText(most).width;
  if (width <= room && most === text) return text;
  const kept = Math.floor((most.length * (room - 12)) / width);
  return kept < 2 ? "" : `${most.slice(0, kept)}…`;
}
