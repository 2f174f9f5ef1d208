import type { App } from "../state/app";
import { button, facts, fill, h } from "./dom";
import { KEY_HELP } from "./keys";

export function header(app: App): HTMLElement {
  const [element, system] = [h("header"), matchMedia("(prefers-color-scheme: dark)")];
  app.store.watch(["active", "theme"], () => {
    const { report } = app.run.data;
    const theme = app.state.theme || (system.matches ? "dark" : "light");
    const other = theme === "dark" ? "light" : "dark";
    const compared = app.payload.comparison;
    const about = [app.run.title, report.sources[0]?.format, report.devices[0]?.name];
    document.documentElement.dataset.theme = theme;
    document.title = `${app.run.title} · gpuwhy`;
    fill(
      element,
      h("h1", {}, "gpu", h("em", {}, "why")),
      h(
        "div",
        { class: "lead" },
        h("p", { class: "verdict" }, compared?.summary ?? report.verdict),
        h(
          "p",
          { class: "quiet" },
          report.simulated && h("mark", {}, "Simulated"),
          about.filter(Boolean).join(" · "),
        ),
      ),
      compared &&
        h(
          "div",
          { class: "segments" },
          ...["Before", "After"].map((title, at) =>
            button(title, () => app.activate(at), {
              "aria-pressed": `${at === app.state.active}`,
              "data-key": title,
            }),
          ),
        ),
      app.run.data.length > 0 &&
        h("button", { type: "button", popovertarget: "keys", "data-key": "keys" }, "Keys"),
      h("div", { id: "keys", popover: "auto" }, h("h2", {}, "Keys and mouse"), facts(KEY_HELP)),
      button(other === "dark" ? "Dark" : "Light", () => app.store.set({ theme: other }), {
        "data-key": "theme",
      }),
    );
  });
  return element;
}
