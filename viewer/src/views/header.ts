import type { App } from "../state/app";
import { button, fill, h } from "./dom";

export function header(app: App): HTMLElement {
  const [element, system] = [h("header"), matchMedia("(prefers-color-scheme: dark)")];
  app.store.watch(["active", "theme"], () => {
    const { report } = app.run.data;
    const theme = app.state.theme || (system.matches ? "dark" : "light");
    const other = theme === "dark" ? "light" : "dark";
    const compared = app.payload.comparison?.[0];
    const facts = [app.run.title, report.sources[0]?.format, report.devices[0]?.name];
    document.documentElement.dataset.theme = theme;
    document.title = `${app.run.title} · gpuwhy`;
    fill(
      element,
      h("h1", {}, "gpu", h("em", {}, "why")),
      h(
        "div",
        {},
        h("p", { class: "verdict" }, compared && "text" in compared ? compared.text : report.verdict),
        h(
          "p",
          { class: "quiet" },
          report.simulated && h("mark", {}, "Simulated"),
          facts.filter(Boolean).join(" · "),
        ),
      ),
      button(other === "dark" ? "Dark" : "Light", () => app.store.set({ theme: other }), {
        "data-key": "theme",
      }),
    );
  });
  return element;
}
