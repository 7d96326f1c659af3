// Horizontal overflow, measured against the width that was asked for: the page's own widths grow with its content.

const describe = el => el.localName + (el.id ? `#${el.id}` : [...el.classList].slice(0, 2).map(c => `.${c}`).join(""));
const root = document.documentElement;
const MAX_SECTIONS = 200;

// The element in `scope` that reaches furthest past the screen, leaving out what a scroller or a clipping box holds.
function widest(scope, width, counts) {
  const leftwards = getComputedStyle(document.body).direction === "rtl";
  let worst = null;
  const walk = el => {
    const style = getComputedStyle(el);
    if (style.display === "none" || !counts(el, style)) return;
    const box = el.getBoundingClientRect();
    const reach = Math.round(leftwards ? width - box.left - scrollX : box.right + scrollX);
    // The content of a closed `details` has a box too.
    if (reach > (worst?.reach ?? width + 1) && el.checkVisibility({ visibilityProperty: true, opacityProperty: true })) {
      worst = { reach, culprit: describe(el) };
    }
    if (el === document.body || style.overflowX === "visible") [...el.children].forEach(walk);
  };
  walk(scope);
  return worst;
}

function measure(width, scope) {
  const reach = document.scrollingElement?.scrollWidth ?? root.scrollWidth;
  if (reach > width + 1) {
    const culprit = widest(scope, width, (_, style) => style.position !== "fixed")?.culprit;
    return { kind: "wide", reach, culprit };
  }
  // A page that hides its overflow does not scroll, and loses the content instead. Drawers and ornaments are put
  // out there on purpose, so only what lies in the normal flow counts.
  const inFlow = (_, style) => !/absolute|fixed/.test(style.position) && style.transform + style.translate === "nonenone";
  for (let el = scope.parentElement; el && el !== document.body && el !== root; el = el.parentElement) {
    const style = getComputedStyle(el);
    if (style.overflowX !== "visible" || !inFlow(el, style)) return null;
  }
  const cut = widest(scope, width, inFlow);
  return cut && { kind: "cut", ...cut };
}

// The selectors whose `display` depends on the screen's size, or null where a style sheet cannot be read.
function responsiveSelectors() {
  const selectors = [];
  const sized = condition => /width|height|orientation|hover|pointer|print/.test(condition ?? "");
  const walk = (rules, parent, conditional) => {
    for (const rule of rules) {
      const selector = rule.selectorText?.replaceAll(/(?<!\\)&/g, parent ? `:is(${parent})` : ":root") ?? parent;
      if (conditional && selector && rule.style?.display) selectors.push(selector);
      const inner = rule.styleSheet?.cssRules ?? rule.cssRules ?? [];
      walk(inner, selector, conditional || sized(rule.conditionText ?? rule.media?.mediaText));
    }
  };
  try {
    for (const sheet of document.styleSheets) walk(sheet.cssRules, null, sized(sheet.media.mediaText));
  } catch {
    return null;
  }
  return selectors;
}

// Opens `el` if it is a hidden section, and returns what closes it again.
function open(el, responsive) {
  const saved = ["open", "name", "hidden", "style"].map(attribute => [attribute, el.getAttribute(attribute)]);
  const undisplayed = () => getComputedStyle(el).display === "none";
  // What is hidden for this screen size, such as the desktop menu on a phone, never opens here.
  const forOtherScreens = () => responsive?.some(selector => CSS.supports(`selector(:is(${selector}))`) && el.matches(`:is(${selector})`)) ?? true;
  if (el.matches("details:not([open])")) {
    // Details that share a name close each other.
    el.removeAttribute("name");
    el.open = true;
  } else if (el.hasAttribute("hidden") || el.style?.display === "none") {
    el.removeAttribute("hidden");
    if (el.style.display === "none") el.style.display = "";
  } else if (undisplayed() && !forOtherScreens()) {
    el.style.setProperty("display", "block", "important");
  } else {
    return null;
  }
  return () => {
    for (const [attribute, value] of saved) {
      if (el.getAttribute(attribute) === value) continue;
      // A content security policy may forbid setting the style as an attribute.
      if (attribute === "style") el.style.cssText = value ?? "";
      else if (value !== null) el.setAttribute(attribute, value);
      if (value === null) el.removeAttribute(attribute);
    }
  };
}

// Measures with each hidden section open in turn: tabs that never show together must not be added up.
function measureSections(width) {
  const responsive = responsiveSelectors();
  const found = [];
  let opened = 0;
  const walk = el => {
    if (opened >= MAX_SECTIONS || el.matches("script, style, template, noscript, link, meta, input, select, svg")) return;
    const close = open(el, responsive);
    if (close) {
      opened++;
      found.push({ ...measure(width, el), section: describe(el) });
    }
    if (getComputedStyle(el).display !== "none") [...el.children].forEach(walk);
    close?.();
  };
  // The page's own scripts must not hear of a toggle that no visitor made.
  addEventListener("toggle", event => event.oldState === event.newState && event.stopImmediatePropagation(), true);
  [...document.body.children].forEach(walk);
  return found;
}

const calls = {
  // The worst overflow of each kind.
  overflow({ width }) {
    // An image or a data file has no layout of the site's making.
    if (!document.body || !document.contentType.includes("html")) return [];
    if (root.clientWidth > width) return [{ kind: "meta", reach: root.clientWidth }];
    const found = [measure(width, document.body), ...measureSections(width)];
    const worst = kind => found.filter(one => one?.kind === kind).sort((a, b) => b.reach - a.reach)[0];
    return ["wide", "cut"].map(worst).filter(Boolean);
  },
};
