// Fields, buttons and dialogs.

import { h, icon, replace } from "./dom.js";

let toastTimer;

export function toast(message, tone = "good") {
  const element = document.getElementById("toast");
  replace(element, h("p", { class: tone }, icon(tone), message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => replace(element), tone === "good" ? 4000 : 12_000);
}

export const notice = (tone, ...content) =>
  h(
    "div",
    { class: `notice ${tone}`, role: tone === "critical" ? "alert" : null },
    icon(tone),
    h("div", {}, content),
  );

export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));

export const numberField = (label, name, value, more = {}) =>
  field(label, h("input", { type: "number", step: "any", required: true, name, value, ...more }));

export const select = (attributes, options, chosen) =>
  h(
    "select",
    attributes,
    Object.entries(options).map(([value, label]) =>
      h("option", { value, selected: value === chosen }, label),
    ),
  );

// Ignores presses while its work runs. `disabled` would throw the keyboard's focus away.
async function guarded(control, work) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  try {
    await work();
  } finally {
    control.ariaBusy = "false";
  }
}

export function button(label, work, attributes = {}) {
  const onclick = () => guarded(element, work).catch((error) => toast(error.message, "critical"));
  const element = h("button", { type: "button", class: "button", onclick, ...attributes }, label);
  return element;
}

function valuesOf(element) {
  const value = (control) => {
    if (control.type === "checkbox") return control.checked;
    if (control.value === "") return null;
    return control.type === "number" ? control.valueAsNumber : control.value;
  };
  return Object.fromEntries(
    [...element.elements].filter((control) => control.name).map((control) => [control.name, value(control)]),
  );
}

export function form(content, label, work, ...otherButtons) {
  const problem = h("div", { class: "problem" });
  const submit = h("button", { class: "button primary" }, label);
  const onsubmit = (event) => {
    event.preventDefault();
    replace(problem);
    guarded(submit, () => work(valuesOf(element))).catch((error) =>
      replace(problem, notice("critical", error.message)),
    );
  };
  const element = h(
    "form",
    { onsubmit },
    content,
    problem,
    h("div", { class: "actions" }, submit, otherButtons),
  );
  return element;
}

// Resolves to whether the work was done.
export function dialog(title, content, label, work) {
  return new Promise((resolve) => {
    const finish = async (values) => {
      await work(values);
      element.close("done");
    };
    const onclose = () => {
      element.remove();
      resolve(element.returnValue === "done");
    };
    const body = form(
      content,
      label,
      finish,
      button("Cancel", () => element.close()),
    );
    const element = h("dialog", { onclose, "aria-label": title }, h("h2", {}, title), body);
    document.body.append(element);
    element.showModal();
  });
}
