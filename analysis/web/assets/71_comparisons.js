// The evidence for each pair of neighbouring runs: causes that add up, segments, and changed plans.

const VERDICTS = {
  inversion: ["inversion", "alert"],
  search_noise: ["timed search", "alert"],
  incomplete: ["cut short", "alert"],
  different: ["different", ""],
  growth: ["growth", ""],
  same: ["same", ""],
  unknown: ["unknown", ""],
};

function settingsCard({ runs, comparisons }) {
  const tables = comparisons.filter(({ settings }) => settings.length).map(({ from, to, settings }) =>
    table(["What changed", runs[from].name, runs[to].name],
      settings.map((setting) => [setting.name, setting.from, setting.to].map((text) => el("code", {}, text)))));
  return tables.length > 0 && el("div", { id: "settings", class: "card changed" }, tables);
}

/** Every metric of the two runs, with the one that the verdict is about split by cause. */
function figureTable(from, to, split) {
  const cells = (label, before, after) =>
    [label, mib(before), mib(after), before === null || after === null ? "–" : signedMib(after - before)];
  const causeRows = (metric) => {
    const [before, after] = [from.causes[metric], to.causes[metric]];
    return kindsWith((kind) => before[kind] || after[kind])
      .map((kind) => ({ class: "part", cells: cells(kindLabel(kind), before[kind] ?? 0, after[kind] ?? 0) }));
  };
  const rows = Object.entries(METRICS)
    .filter(([metric]) => from[metric] !== null || to[metric] !== null)
    .flatMap(([metric, label]) => [cells(label, from[metric], to[metric]), ...(metric === split ? causeRows(metric) : [])]);
  return table(["MiB, measured", `>${from.name}`, `>${to.name}`, ">change"], rows);
}

function openingItem(segment, metric) {
  const when = [segment.step === null ? "outside any step" : `step ${segment.step}`, segment.phase].filter(Boolean).join(" ");
  return el("li", {},
    el("div", {}, el("b", {}, size(metric === "steady_reserved" ? segment.steady_bytes : segment.peak_bytes)), muted(when)),
    el("div", {}, el("span", {}, segment.request), segment.text && muted(segment.text)));
}

function groupEvidence({ text, from, to }, metric) {
  const side = largest([from, to], ({ bytes }) => bytes);
  return [
    el("h3", {}, text),
    el("ul", { class: "openings" }, side.segments.map((segment) => openingItem(segment, metric))),
    side.count > side.segments.length && hint(`And ${side.count - side.segments.length} more.`),
  ];
}

function planEvidence(plans, from, to) {
  const cell = ({ plan, workspace }) => [el("b", {}, size(workspace)), " ", muted(plan.replaceAll(",", ", "))];
  const rows = plans.filter((change) => change.from.workspace !== change.to.workspace)
    .map((change) => [change.operation, cell(change.from), cell(change.to)]);
  return rows.length > 0 && el("details", { class: "more" }, el("summary", {}, "The plans whose workspace changed most"),
    table(["Operation", from.name, to.name], rows));
}

function comparisonEntry({ runs, differences }, comparison, isOpen) {
  const { metric, groups } = comparison;
  const [from, to] = [runs[comparison.from], runs[comparison.to]];
  const causes = differences.find((other) => other.from === comparison.from && other.metric === metric)?.causes ?? [];
  const evidence = groups.length ? groups.map((group) => groupEvidence(group, metric)) : causes.slice(0, 4).map(({ text }) => el("p", {}, text));
  return el("details", { class: "entry comparison", open: isOpen },
    el("summary", {}, badge(...VERDICTS[comparison.verdict]), el("b", {}, `${capitalize(from.name)} to ${to.name}. `), comparison.text),
    el("div", { class: "columns" }, figureTable(from, to, metric), el("div", {}, evidence)),
    planEvidence(comparison.plans, from, to));
}

function comparisonsCard(explanation, lead) {
  const entries = explanation.comparisons.map((comparison, i) => comparisonEntry(explanation, comparison, i === lead));
  return entries.length + explanation.notes.length > 0 && card("evidence", "Evidence", head(el("h2", {}, "Evidence")), entries,
    explanation.notes.length > 0 && el("div", { class: "entry" }, el("h3", {}, "Notes"), notes(explanation.notes)));
}
