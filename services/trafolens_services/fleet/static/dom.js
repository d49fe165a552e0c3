// Building elements. Strings only ever become text nodes, so users' text stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...shown(children));
  return element;
}

const shown = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const s = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const replace = (element, ...children) => element.replaceChildren(...shown(children));

const ICONS = {
  fleet: "M4 6h16M4 12h11M4 18h6",
  alerts: "M6 17v-6a6 6 0 0 1 12 0v6l1.5 1.5h-15zM10 21h4",
  plan: "M4 6h16v14H4zM4 10h16M8 3v4M16 3v4",
  import: "M12 15V4M7 9l5-5 5 5M4 16v4h16v-4",
  sources: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  inrush: "M13 3 5 14h6l-1 7 8-11h-6z",
  models: "m12 3 9 5-9 5-9-5zM3 12.5l9 5 9-5M3 16.5l9 5 9-5",
  report: "M6 3h8l4 4v14H6zM9 12h6M9 16h6",
  due: "M9 6h11M9 12h11M9 18h11M3.5 6l1 1 2-2M3.5 12l1 1 2-2M3.5 18l1 1 2-2",
  diagnose: "M9 3h6M10 3v6l-5.5 11h15L14 9V3M7.5 15h9",
  settings: "M4 7h9M17 7h3M4 17h3M11 17h9M15 4.5v5M9 14.5v5",
  critical: "M8 3h8l5 5v8l-5 5H8l-5-5V8zM12 7.5v5.5M12 16.2v.3",
  warning: "M12 4 2.5 20h19zM12 10v4.5M12 17.2v.3",
  info: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 11v5M12 7.7v.3",
  good: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M8 12.5l3 3 5-6",
  download: "M12 4v11M7 10l5 5 5-5M4 20h16",
};

export const icon = (name) =>
  s("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, s("path", { d: ICONS[name] }));
