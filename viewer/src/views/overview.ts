import { drawStates } from "../draw/charts";
import { Palette } from "../draw/palette";
import { prepared } from "../draw/scene";
import { duration } from "../format";
import type { App } from "../state/app";
import { drag, h } from "./dom";

/** The whole run in a strip, with a slider at each edge of the part in view. */
export function overview(app: App, index: number): HTMLElement {
  const run = app.runs[index];
  const length = Math.max(run.data.length, 1);
  const canvas = h("canvas");
  const sliders = ["Start of the view", "End of the view"].map((name) =>
    h("div", {
      class: "slider",
      role: "slider",
      tabindex: 0,
      "aria-label": name,
      "aria-valuemin": 0,
      "aria-valuemax": length,
    }),
  );
  const lens = h("div", { class: "lens" }, ...sliders);
  const strip = h(
    "div",
    { class: "strip" },
    canvas,
    h("div", { class: "shade" }),
    h("div", { class: "shade" }),
    lens,
  );
  const timeAt = (event: PointerEvent) =>
    ((event.clientX - strip.getBoundingClientRect().left) / strip.clientWidth) * length;
  const view = () => app.state.views[index];
  const moveEdge = (side: number, time: number) => {
    const [from, to] = view();
    app.setView(
      side ? [from, Math.min(Math.max(time, from + 1), length)] : [Math.max(Math.min(time, to - 1), 0), to],
      index,
    );
  };
  for (const [side, slider] of sliders.entries()) {
    slider.onpointerdown = (down) => {
      down.stopPropagation();
      const offset = view()[side] - timeAt(down);
      drag(down, (event) => moveEdge(side, timeAt(event) + offset));
    };
    slider.onkeydown = (event) => {
      const step = { ArrowLeft: -0.1, ArrowRight: 0.1 }[event.key];
      if (step) moveEdge(side, view()[side] + step * (view()[1] - view()[0]));
    };
  }
  strip.onpointerdown = (down) => {
    const [from, to] = view();
    const grip = down.target === lens ? timeAt(down) - from : (to - from) / 2;
    const move = (event: PointerEvent) =>
      app.setView([timeAt(event) - grip, timeAt(event) - grip + to - from], index);
    move(down);
    drag(down, move);
  };
  const draw = () => {
    const [width, height, states] = [strip.clientWidth, strip.clientHeight, run.gpus[0] ?? run.cpu];
    if (!width || !states) return;
    const [context, palette] = [prepared(canvas, width, height), new Palette(run.categories)];
    drawStates({ context, run, palette, from: 0, to: length, left: 0, width }, states, 0, height);
  };
  new ResizeObserver(draw).observe(strip);
  app.store.watch(["theme"], draw);
  app.store.watch(["views"], () => {
    for (const [side, time] of view().entries()) {
      strip.style.setProperty(
        side ? "--to" : "--from",
        `${Math.min(Math.max((100 * time) / length, 0), 100)}%`,
      );
      sliders[side].setAttribute("aria-valuenow", `${Math.round(time)}`);
      sliders[side].setAttribute("aria-valuetext", duration(time));
    }
  });
  const title = `${run.data.partial ? "Window" : "Whole run"}: ${duration(run.data.length)}`;
  return h("div", { class: "overview" }, h("span", {}, title), strip);
}
