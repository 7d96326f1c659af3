// Finds elements by CSS, by `text=` or by `role=`, also in open shadow roots. `a >> b` finds b within a.

const squeeze = text => text.replace(/\s+/g, " ").trim();

// `el` and the elements that it is drawn in, through slots and shadow roots.
const lineage = el => (el ? [el, ...lineage(el.assignedSlot ?? el.parentElement ?? el.parentNode?.host)] : []);
const isWithin = (el, outer) => lineage(el).includes(outer);

// `scope` and the shadow roots at and below it.
function roots(scope) {
  const hosts = [scope, ...scope.querySelectorAll("*")].filter(el => el.shadowRoot);
  return [scope, ...hosts.flatMap(host => roots(host.shadowRoot))];
}

const byCss = (scope, selector) => roots(scope).flatMap(root => [...root.querySelectorAll(selector)]);

// The elements that have a role without saying so.
const ROLES = {
  button: "button, summary, input:is([type=button], [type=submit], [type=reset], [type=image])",
  link: "a[href], area[href]",
  heading: "h1, h2, h3, h4, h5, h6",
  textbox: "textarea, input:is(:not([type]), [type=text], [type=email], [type=password], [type=tel], [type=url])",
  searchbox: "input[type=search]",
  spinbutton: "input[type=number]",
  slider: "input[type=range]",
  checkbox: "input[type=checkbox]",
  radio: "input[type=radio]",
  combobox: "select",
  option: "option",
  img: "img",
  list: "ul, ol",
  listitem: "li",
  table: "table",
  row: "tr",
  cell: "td",
  columnheader: "th",
  dialog: "dialog",
  navigation: "nav",
  main: "main",
  banner: "header",
  contentinfo: "footer",
  article: "article",
  form: "form",
  status: "output",
};

// The text that `el` shows, with what its slots are given.
function ownText(el) {
  if (el.matches("input:is([type=button], [type=submit], [type=reset])")) return el.value;
  const slotted = [...el.querySelectorAll("slot")].flatMap(slot => slot.assignedNodes());
  return [el.innerText ?? el.textContent, ...slotted.map(node => node.textContent)].join(" ");
}

// What a screen reader would call `el`.
function accessibleName(el) {
  const ids = el.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const names = [
    ids.map(id => el.getRootNode().getElementById(id)?.textContent ?? "").join(" "),
    el.getAttribute("aria-label"),
    [...(el.labels ?? [])].map(ownText).join(" "),
    el.getAttribute("alt"),
    ownText(el),
    el.querySelector("img[alt]")?.alt,
    el.getAttribute("title"),
    el.getAttribute("placeholder"),
  ];
  return names.map(name => squeeze(name ?? "")).find(Boolean) ?? "";
}

// Those whose `label` has the words in any case, whole matches first. Words in quotes must be all of it.
function labelled(elements, label, written) {
  const quoted = written.match(/^(["'])(.*)\1$/s);
  const words = squeeze(quoted?.[2] ?? written);
  const whole = elements.filter(el => squeeze(label(el)) === words);
  if (quoted) return whole;
  const partly = elements.filter(el => squeeze(label(el)).toLowerCase().includes(words.toLowerCase()));
  return [...new Set([...whole, ...partly])];
}

function byText(scope, words) {
  const candidates = byCss(scope, ":not(html, head, head *, script, style, noscript, template, slot)");
  const found = labelled(candidates, ownText, words);
  return found.filter(el => !found.some(inner => inner !== el && isWithin(inner, el)));
}

function byRole(scope, written) {
  const [, role, name] = written.match(/^([a-z]+)\s*(?:\[name=(.+)\])?$/s);
  const implied = ROLES[role] ? `, :is(${ROLES[role]}):not([role])` : "";
  const found = byCss(scope, `[role~=${role}]${implied}`);
  return name ? labelled(found, accessibleName, name) : found;
}

// Throws if the selector cannot be read.
function findAll(selector) {
  const step = (scope, part) => {
    if (part.startsWith("text=")) return byText(scope, part.slice(5).trim());
    return part.startsWith("role=") ? byRole(scope, part.slice(5).trim()) : byCss(scope, part);
  };
  const narrow = (scopes, part) => [...new Set(scopes.flatMap(scope => step(scope, part.trim())))];
  // Inside quotes, `>>` is text.
  const parts = selector.split(/ >> (?=(?:[^"]*"[^"]*")*[^"]*$)/);
  return parts.reduce(narrow, [document]);
}
