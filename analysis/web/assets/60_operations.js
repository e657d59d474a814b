// The sortable table of cuDNN's operations, each of which opens to show its plans and their kernels.

const OPERATIONS_SHOWN = 12;

const planName = (plan) => [plan.engine, plan.knobs && muted(` ${plan.knobs.replaceAll(",", ", ")}`)];
const winnerOf = (operation) => operation.plans.find((plan) => plan.winner);

function callersOf(operation) {
  const names = [...new Set(operation.sites.map((site) => site.module ?? site.line).filter(Boolean))];
  return names.length > 1 ? `${names[0]} and ${names.length - 1} more` : (names[0] ?? null);
}

function planRow(plan) {
  const kernels = plan.kernels.map(({ name, launches, mean_gpu_ns: ns }) => el("code", { class: "kernel" },
    name ?? "unknown", muted(` ×${count(launches)}`, ns !== null && `, ${duration(ns)} each`)));
  return [
    [plan.winner && badge("won", "good"), plan.sized_trial_buffer && badge("sized the trial buffer", "alert"), planName(plan)],
    mib(plan.workspace), count(plan.trials), count(plan.runs), kernels,
  ];
}

function planDetails(operation) {
  const facts = [operation.data_type, operation.filter && `filter ${operation.filter}`, operation.options, operation.sites[0]?.line];
  const unused = operation.candidates - operation.plans.length;
  return [
    el("p", { class: "muted" }, facts.filter(Boolean).join(" · ")),
    table(["Plan", ">Workspace, MiB", ">Trials", ">Runs", "Kernels"], operation.plans.map(planRow)),
    unused > 0 && hint(`cuDNN offered ${plural(unused, "more plan")} that never ran.`),
  ];
}

function operationRow(operation, columns) {
  let details = null;
  const toggle = button(operation.text, () => {
    details?.remove();
    details = details ? null : el("tr", { class: "plans" }, el("td", { colspan: columns.length }, planDetails(operation)));
    if (details) row.after(details);
    toggle.setAttribute("aria-expanded", Boolean(details));
  }, { "aria-expanded": "false" });
  const cells = columns.slice(1).map(([, key, format = (text) => text]) => format(key(operation)));
  const row = tableRow(columns.map(([heading]) => heading), [toggle, ...cells], { class: "operation" });
  return row;
}

function operationsCard({ answer, count: total, operations }) {
  if (total === 0) return null;
  const columns = [
    ["Operation", (operation) => operation.text],
    ["Called by", callersOf],
    [">Workspace, MiB", (operation) => operation.workspace, mib],
    [">Reserve, MiB", (operation) => operation.reserve, mib],
    [">Trial buffer, MiB", (operation) => operation.trial_buffer, mib],
    [">Plans", (operation) => operation.candidates, count],
    [">Timed", (operation) => operation.plans.filter((plan) => plan.trials).length || null, count],
    ["Winner", (operation) => winnerOf(operation)?.engine ?? null],
  ].filter(([, key]) => operations.some((operation) => key(operation) !== null));
  return card("convolutions", "Convolutions",
    head(el("h2", {}, "Convolutions and other cuDNN operations")),
    el("p", {}, answer),
    el("div", { class: "wide" }, sortableTable(columns, operations, OPERATIONS_SHOWN, (operation) => operationRow(operation, columns))),
    hint("Click a heading to sort, and an operation for its plans and kernels.",
      total > operations.length && ` The ${count(total - operations.length)} smallest are left out; vramtrace workspaces lists them.`));
}
