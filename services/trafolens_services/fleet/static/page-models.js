// Training jobs, and the models that they publish.

import { call, changed, get } from "./api.js";
import { h } from "./dom.js";
import { count, minute, percent, short, words } from "./format.js";
import { button, dialog, toast } from "./forms.js";
import { bar, card, empty, heading, paged, table, tag } from "./widgets.js";

const JOB_TONES = { succeeded: "good", failed: "critical", running: "info" };
const POLL_MS = 2000;

function confirmed(label, question, path, json, reload) {
  const ask = async () => {
    if (await dialog(label, h("p", {}, question), label, () => call("POST", path, { json }))) await reload();
  };
  return button(label, ask, { class: "button small" });
}

function modelTable(models, reload) {
  const rows = models.flatMap((model) =>
    model.versions.toReversed().map((version, place) => ({ model, version, first: !place })),
  );
  const isActive = ({ model, version }) => version.version === model.active_version;
  const metrics = ({ version }) =>
    Object.entries(version.metrics)
      .filter(([, value]) => typeof value === "number")
      .slice(0, 4)
      .map(([name, value]) => `${name} ${short(value)}`)
      .join(" · ");
  function action(row) {
    const { model, version } = row;
    const [path, name] = [`/v1/models/${model.kind}/${model.name}`, `${model.kind}/${model.name}`];
    if (!isActive(row))
      return confirmed(
        "Promote",
        `Make ${version.version} the active version of ${name}? Services use it within seconds.`,
        `${path}/promote`,
        { version: version.version },
        reload,
      );
    return (
      model.rollback_version &&
      confirmed(
        "Roll back",
        `Return ${name} to version ${model.rollback_version}?`,
        `${path}/rollback`,
        null,
        reload,
      )
    );
  }
  const problem = (row) => row.version.problem ?? (isActive(row) && row.model.problem);
  return table(
    [
      [
        "Model",
        ({ model, first }) =>
          h(first ? "b" : "span", { class: first ? null : "muted" }, `${model.kind} / ${model.name}`),
        "tight",
      ],
      [
        "Version",
        (row) => [
          h("code", {}, row.version.version),
          isActive(row) && tag("active", "good"),
          h("small", {}, minute(row.version.created_at)),
        ],
        "tight",
      ],
      [
        "Metrics",
        (row) => [metrics(row), problem(row) && h("small", {}, tag("refused", "critical"), problem(row))],
        "why",
      ],
      ["Action", action, "right"],
    ],
    rows,
    "stacked",
  );
}

export function modelsPage() {
  const models = paged(
    (page) => get("/v1/models", page),
    20,
    "model",
    modelTable,
    empty("No models", "The bundled ones are missing from this installation."),
  );
  let [wasBusy, timer] = [false, null];

  function jobTable(items, reload) {
    const isOpen = (job) => !job.finished_at;
    if (wasBusy && !items.some(isOpen)) models.reload();
    wasBusy = items.some(isOpen);
    clearTimeout(timer);
    if (wasBusy) timer = setTimeout(() => jobs.isConnected && reload(), POLL_MS);
    const outcome = (job) => {
      if (isOpen(job))
        return [bar(job.progress), h("small", {}, `${percent(job.progress)} ${job.stage ?? ""}`)];
      return (
        job.error ?? (job.model && [job.promoted ? "Promoted" : "Not promoted", h("small", {}, job.reason)])
      );
    };
    const cancel = (job) =>
      button("Cancel", () => call("DELETE", `/v1/jobs/${job.id}`).then(reload), { class: "button small" });
    return table(
      [
        [
          "Job",
          (job) => [h("b", {}, `${job.kind} / ${job.name}`), h("small", {}, minute(job.created_at))],
          "tight",
        ],
        ["State", (job) => tag(words(job.state), JOB_TONES[job.state])],
        ["Outcome", outcome, "why"],
        ["Action", (job) => isOpen(job) && cancel(job), "right"],
      ],
      items,
      "stacked",
    );
  }

  const noJobs = empty("No training jobs", "Start one with ", h("code", {}, "POST /v1/jobs"), ".");
  const jobs = paged((page) => get("/v1/jobs", page), 10, "job", jobTable, noJobs);
  async function reassess() {
    const { assessed, pending } = await call("POST", "/v1/fleet/assessments");
    toast(
      `${count(assessed, "unit")} assessed again${pending ? `; ${pending} follow in the background` : ""}.`,
    );
    changed();
  }
  return [
    heading(
      "Models",
      "Each verdict names the version that gave it. Promoting and rolling back need an admin key.",
      button("Assess the fleet again", reassess),
    ),
    card("Versions", { flush: true }, models),
    card("Training jobs", { flush: true }, jobs),
  ];
}
