import type { App } from "../state/app";

export const KEY_HELP = [
  ["Wheel, W, S", "Zoom"],
  ["Drag, A, D", "Pan"],
  ["Shift-drag", "Zoom to a region"],
  ["Double-click, F", "Zoom to an event"],
  ["0", "Reset the view"],
  ["← → ↑ ↓", "Previous, next, caller, callee"],
  ["C", "Go to the code"],
  ["/", "Search"],
];

function onTimeline(app: App): Record<string, () => void> {
  const { selected, active } = app.state;
  const any = () => app.step(() => true, 1);
  if (selected < 0) return { enter: any, arrowright: any, arrowdown: any };
  return {
    arrowleft: () => app.reveal(app.shown[active].beside(selected, -1)),
    arrowright: () => app.reveal(app.shown[active].beside(selected, 1)),
    arrowup: () => app.reveal(app.run.events.parent[selected]),
    arrowdown: () => app.reveal(app.run.children(selected)[0] ?? -1),
  };
}

export function listenToKeys(app: App): void {
  addEventListener("keydown", (event) => {
    const target = event.target as Element;
    const isTyping = target.matches("select, input:not([type=checkbox])");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const { selected } = app.state;
    const actions: Partial<Record<string, () => void>> = {
      w: () => app.zoom(0.75),
      s: () => app.zoom(1 / 0.75),
      a: () => app.pan(-0.15),
      d: () => app.pan(0.15),
      f: () => selected >= 0 && app.frame([app.run.events.start[selected], app.run.events.end[selected]]),
      c: () => app.showCode(undefined),
      0: () => app.setScope(app.scope),
      "/": () => document.querySelector<HTMLElement>("input[type=search]")?.focus(),
      escape: () => app.select(-1),
      ...(target.matches("canvas") ? onTimeline(app) : {}),
    };
    const action = actions[event.key.toLowerCase()];
    if (action) event.preventDefault();
    action?.();
  });
}
