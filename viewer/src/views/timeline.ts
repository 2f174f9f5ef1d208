import { clamp, first } from "../data/search";
import type { Track } from "../data/types";
import { sampleAt } from "../draw/charts";
import { drawFrame } from "../draw/frame";
import { LABEL_WIDTH, LANE_HEIGHT, type Layout, layOut, type Row, RULER_HEIGHT } from "../draw/layout";
import { Palette } from "../draw/palette";
import { prepared } from "../draw/scene";
import { type Arrow, arrowsOf } from "../draw/selection";
import { categoryTitle, duration } from "../format";
import type { App } from "../state/app";
import { drag, fill, h } from "./dom";
import { overview } from "./overview";

const REACH = 4; // pixels within which a pointer hits an event, and below which a drag is a click

/** One run's timeline: its canvas, and what the pointer does to it. */
export class Timeline {
  readonly element: HTMLElement;
  private readonly canvas = h("canvas", {
    tabindex: 0,
    role: "application",
    "aria-label": "Timeline. Enter selects an event, and the arrow keys step from it.",
  });
  private readonly spacer = h("div", { class: "spacer" }, this.canvas);
  private readonly scroller = h("div", { class: "scroller", tabindex: -1 }, this.spacer);
  private readonly tip = h("div", { class: "tip", role: "tooltip", hidden: true });
  private readonly band = h("div", { class: "band", hidden: true });
  private readonly opened = new Map<Track, boolean>();
  private layout: Layout;
  private palette: Palette;
  private arrows: Arrow[] = [];

  constructor(
    private readonly app: App,
    private readonly index: number,
  ) {
    const { store } = app;
    this.layout = layOut(this.run, this.opened, 0);
    this.palette = new Palette(app.payload.categories);
    const title = app.runs.length > 1 && h("h2", {}, `${index ? "After" : "Before"}: ${this.run.title}`);
    const plot = h("div", { class: "plot" }, this.scroller, this.band, this.tip);
    this.element = h(
      "section",
      { class: "timeline", "aria-label": "Timeline" },
      title,
      overview(app, index),
      plot,
    );
    for (const type of ["pointerdown", "focusin"])
      this.element.addEventListener(type, () => app.activate(index), true);
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.canvas.onpointerdown = (event) => this.press(event);
    this.canvas.onpointermove = (event) => this.hover(event);
    this.canvas.onpointerleave = () => {
      this.tip.hidden = true;
    };
    this.canvas.ondblclick = (event) => this.doubleClick(event);
    this.scroller.onscroll = () => this.draw();
    new ResizeObserver(() => this.arrange()).observe(this.scroller);
    store.watch(["theme"], () => {
      this.palette = new Palette(app.payload.categories);
    });
    store.watch(["selected", "active"], () => this.followSelection());
    store.watch(
      ["views", "scopes", "selected", "active", "hidden", "thresholdMs", "query", "critical", "theme"],
      () => this.draw(),
    );
  }

  private get run() {
    return this.app.runs[this.index];
  }

  private get selected(): number {
    return this.app.state.active === this.index ? this.app.state.selected : -1;
  }

  private get width(): number {
    return this.scroller.clientWidth - LABEL_WIDTH;
  }

  private arrange(): void {
    this.layout = layOut(this.run, this.opened, this.scroller.clientHeight - RULER_HEIGHT);
    this.spacer.style.height = `${this.layout.height + RULER_HEIGHT}px`;
    this.canvas.style.height = `${this.scroller.clientHeight}px`;
    this.draw();
  }

  private followSelection(): void {
    this.element.classList.toggle("active", this.app.state.active === this.index);
    this.arrows = this.selected < 0 ? [] : arrowsOf({ run: this.run }, this.selected);
    if (this.selected < 0) return;
    const { top, height } = this.layout.lanes[this.run.lane(this.selected)];
    const room = this.scroller.clientHeight - RULER_HEIGHT;
    this.scroller.scrollTop = clamp(this.scroller.scrollTop, top + height + 4 - room, top - 4);
  }

  private draw(): void {
    const { state, shown } = this.app;
    const [height, [from, to]] = [this.scroller.clientHeight, state.views[this.index]];
    if (this.width < 1) return;
    const context = prepared(this.canvas, this.scroller.clientWidth, height);
    const { layout, selected, arrows, palette, run, width } = this;
    const [scroll, scope] = [this.scroller.scrollTop, state.scopes[this.index]];
    drawFrame(
      { context, run, palette, from, to, left: LABEL_WIDTH, width },
      { layout, shown: shown[this.index], scroll, height, scope, selected, arrows },
    );
    this.canvas.dataset.drawn = `${Math.round(from)}_${Math.round(to)}`;
  }

  private under(pointer: MouseEvent): { along: number; time: number; row: Row | undefined; event: number } {
    const box = this.canvas.getBoundingClientRect();
    const [from, to] = this.app.state.views[this.index];
    const along = (pointer.clientX - box.left - LABEL_WIDTH) / this.width;
    const y =
      pointer.clientY - box.top < RULER_HEIGHT
        ? -1
        : pointer.clientY - box.top - RULER_HEIGHT + this.scroller.scrollTop;
    const holds = (each: { top: number; height: number }) => each.top <= y && y < each.top + each.height;
    const [row, time] = [this.layout.rows.find(holds), from + along * (to - from)];
    const lane = along < 0 ? undefined : row?.lanes?.find(holds);
    const event = lane
      ? this.app.shown[this.index].at(lane.lane, time, (REACH * (to - from)) / this.width)
      : -1;
    return { along, time, row, event };
  }

  private wheel(event: WheelEvent): void {
    const { along } = this.under(event);
    if (along < 0) return; // over the labels, the wheel scrolls
    event.preventDefault();
    this.tip.hidden = true;
    const unit = event.deltaMode ? 30 : 1;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.app.pan(((event.deltaX || event.deltaY) * unit) / this.width, this.index);
    } else
      this.app.zoom(
        Math.exp(clamp(event.deltaY * unit * (event.ctrlKey ? 0.01 : 0.003), -2, 2)),
        along,
        this.index,
      );
  }

  private press(down: PointerEvent): void {
    if (down.button !== 0) return;
    const [began, scroll] = [this.under(down), this.scroller.scrollTop];
    let [last, moved] = [down.clientX, false];
    const move = (event: PointerEvent) => {
      moved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > REACH;
      if (!moved) return;
      if (down.shiftKey) {
        this.band.hidden = false;
        this.band.style.left = `${Math.min(event.clientX, down.clientX) - this.canvas.getBoundingClientRect().left}px`;
        this.band.style.width = `${Math.abs(event.clientX - down.clientX)}px`;
      } else {
        this.app.pan((last - event.clientX) / this.width, this.index);
        this.scroller.scrollTop = scroll + down.clientY - event.clientY;
        last = event.clientX;
      }
    };
    drag(down, move, (up) => {
      const { time } = this.under(up);
      this.band.hidden = true;
      if (moved && down.shiftKey) this.app.setView([Math.min(began.time, time), Math.max(began.time, time)]);
      else if (!moved && began.along >= 0) this.app.select(began.event);
      else if (!moved && began.row?.track) {
        this.opened.set(began.row.track, began.row.lanes?.some((lane) => lane.height < LANE_HEIGHT) ?? true);
        this.arrange();
      }
    });
  }

  private doubleClick(pointer: MouseEvent): void {
    const { event, time, row, along } = this.under(pointer);
    const edges = this.run.data.iterationEdges;
    const iteration = first(0, edges.length, (at) => edges[at] > time) - 1;
    if (event >= 0) this.app.frame([this.run.events.start[event], this.run.events.end[event]]);
    else if (!row && along >= 0 && iteration >= 0 && iteration < this.run.iterations)
      this.app.setScope(iteration);
  }

  private describe(pointer: MouseEvent): string[] {
    const { along, time, row, event } = this.under(pointer);
    const { run } = this;
    if (event >= 0)
      return [
        run.label(run.events.name[event]),
        `${duration(run.duration(event))} · ${categoryTitle(run.category(event))}`,
      ];
    if (along < 0) return row && !row.isGroup ? [row.title] : [];
    if (row?.series)
      return [
        row.title,
        row.series.value[sampleAt(row.series, time)]?.toLocaleString("en-US") ?? "No sample yet",
      ];
    if (!row?.states) return [];
    const { start, label, labels } = row.states.states;
    const state = labels[label[first(0, start.length, (at) => start[at] > time) - 1]];
    return state
      ? [this.app.payload.busyLabels.includes(state) ? "Busy" : "Idle", this.app.payload.labels[state]]
      : [];
  }

  private hover(pointer: PointerEvent): void {
    const [title, detail] = pointer.buttons ? [] : this.describe(pointer);
    this.tip.hidden = title === undefined;
    if (title === undefined) return;
    fill(this.tip, h("b", {}, title.slice(0, 300)), detail);
    const box = this.canvas.getBoundingClientRect();
    this.tip.style.left = `${clamp(pointer.clientX - box.left + 12, 0, box.width - this.tip.offsetWidth)}px`;
    const y = pointer.clientY - box.top;
    this.tip.style.top = `${y + 60 > box.height ? y - 10 - this.tip.offsetHeight : y + 16}px`;
  }
}
