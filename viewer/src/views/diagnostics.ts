import type { Finding } from "../data/types";
import { duration, percent } from "../format";
import type { App } from "../state/app";
import { spotButton } from "./code";
import { button, type Child, empty, h, meter } from "./dom";

const SAVING_CAPTIONS = { estimate: "est. saving", ceiling: "saving at most", none: "saving unknown" };

function card(app: App, finding: Finding, rank: number): HTMLElement {
  const { events, saving_share: share } = finding;
  let next = 0;
  const show = () => app.showEvidence(events[next++ % events.length]);
  const title = events.length
    ? button(finding.title, show, { class: "link", title: "Show the evidence. Click again for the next." })
    : finding.title;
  const spots = app.run.data.code.places.flat();
  const places = finding.locations.map((at) =>
    spotButton(
      app,
      spots.find((spot) => spot.at.file === at.file && spot.at.line === at.line) ?? { at, file: null },
    ),
  );
  const range = `${duration(finding.saving_low_ns)} to ${duration(finding.saving_high_ns)}`;
  return h(
    "article",
    { class: "finding", "data-id": finding.id, "data-saving-ns": finding.saving_ns },
    h(
      "div",
      { class: "saving" },
      h("b", {}, share === null ? "?" : percent(share)),
      meter(share ?? 0),
      SAVING_CAPTIONS[finding.saving_kind ?? "none"],
    ),
    h(
      "div",
      {},
      h("h3", {}, title, h("code", {}, finding.id)),
      h("p", {}, finding.evidence.join(" ")),
      places.length > 0 && h("p", { class: "actions" }, ...places),
      h("p", {}, h("b", {}, "Fix: "), finding.fix),
      h(
        "p",
        { class: "quiet" },
        app.run.data.savings[rank],
        finding.assumption && ` Over the run: ${range}. ${finding.assumption}`,
      ),
      finding.example && h("details", {}, h("summary", {}, "The fixed loop"), h("pre", {}, finding.example)),
    ),
  );
}

export function diagnostics(app: App): Child[] {
  const { findings, notices } = app.run.data.report;
  const cards = (minor: boolean) =>
    findings.flatMap((each, rank) => (each.minor === minor ? [card(app, each, rank)] : []));
  const [major, minor] = [cards(false), cards(true)];
  return [
    ...major,
    !major.length &&
      empty(
        app.run.gpus.length
          ? "Nothing here would save a measurable share of the time."
          : "Findings need GPU work in the capture.",
      ),
    minor.length > 0 &&
      h("details", { class: "minor" }, h("summary", {}, `${minor.length} more, under the noise`), ...minor),
    ...notices.map((notice) => h("p", { class: "warning" }, notice.text)),
  ];
}
