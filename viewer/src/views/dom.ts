/** Elements are built from nodes and text only, so nothing in a capture can become markup. */

export type Child = Node | string | null | false | undefined;

const present = (children: Child[]) => children.filter((child): child is Node | string => Boolean(child));

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string | number | boolean | null | undefined> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== null && value !== undefined) element.setAttribute(name, `${value}`);
  }
  element.append(...present(children));
  return element;
}

export function button(
  text: string,
  action: (() => void) | null,
  attributes: Record<string, string> = {},
): HTMLButtonElement {
  const element = h("button", { type: "button", disabled: !action, ...attributes }, text);
  element.onclick = action;
  return element;
}

/** Replace an element's content. Focus returns to the control with the same data-key. */
export function fill(element: HTMLElement, ...children: Child[]): void {
  const key = element.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  element.replaceChildren(...present(children));
  if (key)
    element.querySelector<HTMLElement>(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function swatch(colour: string): HTMLElement {
  const element = h("i", { class: "swatch" });
  element.style.background = `var(--${colour})`;
  return element;
}

export function meter(share: number, colour = "accent"): HTMLElement {
  const bar = swatch(colour);
  bar.style.width = `${100 * Math.min(share, 1)}%`;
  return h("span", { class: "meter" }, bar);
}

export const empty = (text: string): HTMLElement => h("p", { class: "empty" }, text);

/** Make a row act like a button. */
export function actionable<Row extends HTMLElement>(row: Row, action: () => void): Row {
  row.tabIndex = 0;
  row.onclick = action;
  row.addEventListener("keydown", (event) => {
    const neighbour = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (event.key === "Enter" && event.target === row) action();
    else if (neighbour instanceof HTMLElement) neighbour.focus();
    else return;
    event.preventDefault();
  });
  return row;
}

/** Follow a pointer from now until it is released. */
export function drag(
  start: PointerEvent,
  move: (event: PointerEvent) => void,
  done?: (event: PointerEvent) => void,
): void {
  const stop = new AbortController();
  (start.target as Element).setPointerCapture(start.pointerId);
  addEventListener("pointermove", move, stop);
  addEventListener("pointercancel", () => stop.abort(), stop);
  addEventListener(
    "pointerup",
    (event) => {
      stop.abort();
      done?.(event);
    },
    stop,
  );
}
