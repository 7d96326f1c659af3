// What a visitor can see and touch. Each call answers {ok}, or {seen} with what stands in the way.
// It runs after find.js.

const describe = el => el.localName + (el.id ? `#${el.id}` : [...el.classList].slice(0, 2).map(c => `.${c}`).join(""));
const frame = () =>
  new Promise(done => {
    requestAnimationFrame(done);
    setTimeout(done, 500);
  });
const holds = (box, x, y) => x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
const LANDING = Symbol.for("relay.landing");

// Scrolls as a visitor could. `scrollIntoView` alone also moves boxes that hide their overflow.
function reveal(el) {
  const places = lineage(el).map(box => [box, box.scrollLeft, box.scrollTop]);
  el.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
  for (const [box, left, top] of places) {
    const page = box === document.documentElement;
    const style = getComputedStyle(page && getComputedStyle(box).overflow === "visible" ? (document.body ?? box) : box);
    if (style.overflowX === "hidden") box.scrollTo({ left, behavior: "instant" });
    if (style.overflowY === "hidden") box.scrollTo({ top, behavior: "instant" });
  }
  return () => {
    for (const [box, left, top] of places) box.scrollTo({ left, top, behavior: "instant" });
  };
}

// Points of `el` inside the visual viewport, the centre first.
function points(el) {
  const view = visualViewport;
  return [...el.getClientRects()].slice(0, 5).flatMap(box => {
    const left = Math.max(box.left, view.offsetLeft);
    const top = Math.max(box.top, view.offsetTop);
    const width = Math.min(box.right, view.offsetLeft + view.width) - left;
    const height = Math.min(box.bottom, view.offsetTop + view.height) - top;
    // One pixel is how text is kept for screen readers alone.
    if (width <= 1 || height <= 1) return [];
    return [0.5, 0.15, 0.85].flatMap(y => [0.5, 0.15, 0.85].map(x => [left + width * x, top + height * y]));
  });
}

// Hit tests pass over inert elements and those without pointer events, though both are drawn.
function hittable(el, look) {
  const inert = lineage(el).filter(box => box.inert);
  const style = el.getAttribute("style");
  const passive = getComputedStyle(el).pointerEvents === "none";
  for (const box of inert) box.inert = false;
  if (passive) el.style.setProperty("pointer-events", "auto", "important");
  const result = look();
  if (passive) el.style.cssText = style ?? "";
  for (const box of inert) box.inert = true;
  return result;
}

// What is at a point, from the top, as `el` sees it. Text in a slot is reported as its host, which covers nothing.
function stackAt(el, x, y) {
  const root = el.getRootNode();
  return root.elementsFromPoint(x, y).filter(hit => hit !== root.host);
}

// How `el` appears where the page now stands. `drawn` means that it is there, if only under something else.
function sight(el) {
  const box = el.getBoundingClientRect();
  if (getComputedStyle(el).display !== "contents") {
    if (!el.checkVisibility({ visibilityProperty: true })) return { seen: "is not displayed" };
    if (!el.checkVisibility({ opacityProperty: true })) return { seen: "is transparent" };
  }
  if (box.width <= 1 || box.height <= 1) {
    return [...(el.shadowRoot ?? el).children].map(sight).find(child => child.ok || child.drawn) ?? { seen: "has no size" };
  }
  return hittable(el, () => {
    const spots = points(el);
    let cover = el.closest(":modal") ? null : document.querySelector(":modal");
    for (const [x, y] of spots) {
      const stack = stackAt(el, x, y);
      const depth = stack.findIndex(hit => isWithin(hit, el));
      if (depth < 0) continue;
      // A link that is stretched over its card hides nothing.
      cover = stack.slice(0, depth).find(hit => hit.localName !== "a" || holds(hit.getBoundingClientRect(), x, y));
      if (!cover) return { ok: true };
    }
    if (!spots.length) return { seen: "is off screen" };
    return cover ? { seen: `is covered by ${describe(cover)}`, drawn: true } : { seen: "is clipped away" };
  });
}

// Whether `el` is drawn anywhere that scrolling reaches. The page ends up where it was.
function present(el) {
  const drawn = ({ ok, drawn }) => ok || drawn;
  if (drawn(sight(el))) return true;
  if (!el.checkVisibility()) return false;
  const back = reveal(el);
  const found = drawn(sight(el));
  back();
  return found;
}

// Where a finger would land on `el`.
function touchPoint(el) {
  // A styled checkbox is a transparent input, or a hidden one with a label.
  const rules = { visibilityProperty: true, opacityProperty: !el.matches("input, select") };
  if (!el.checkVisibility(rules)) return { seen: "is not displayed" };
  if (el.matches(":disabled")) return { seen: "is disabled" };
  const spots = points(el).map(([x, y]) => [x, y, stackAt(el, x, y)[0]]);
  const spot = spots.find(([, , hit]) => receives(el, hit));
  // On a page that overflows, the visual viewport, which taps go by, is offset from the layout one.
  if (spot) return { ok: true, point: [spot[0] - visualViewport.offsetLeft, spot[1] - visualViewport.offsetTop].map(Math.floor) };
  return { seen: sight(el).seen ?? `lets taps through to ${spots[0]?.[2] ? describe(spots[0][2]) : "what is behind it"}` };
}

const receives = (el, hit) => [el, ...(el.labels ?? [])].some(part => isWithin(hit, part));

// The innermost elements of `el` whose text has `words`.
function bearers(el, words) {
  const shown = squeeze(wording(el));
  // `innerText` is in the case that the style sheet gives it.
  const styled = shown.toLowerCase().includes(words.toLowerCase()) && squeeze(el.textContent).includes(words);
  if (!shown.includes(words) && !styled) return [];
  const inner = [...el.children].filter(isLaidOut).flatMap(child => bearers(child, words));
  return inner.length ? inner : [el];
}

const isLaidOut = el => el.checkVisibility() || getComputedStyle(el).display === "contents";

// The same, with those in shadow roots, whose text is no part of their host's.
function allBearers(el, words) {
  const tops = roots(el).flatMap(root => (root === el ? [el] : [...root.children].filter(isLaidOut)));
  return tops.flatMap(top => bearers(top, words));
}

function wording(el) {
  if (el.matches("select")) return [...el.selectedOptions].map(option => option.text).join(" ");
  return el.matches("input, textarea") ? el.value : (el.innerText ?? el.textContent);
}

// Gives `call` the elements that the selector matches.
const selecting = call => input => {
  let found;
  try {
    found = findAll(input.selector);
  } catch {
    return { seen: "this is not a CSS selector, `text=WORDS` or `role=ROLE[name=WORDS]`", final: true };
  }
  return call(found, input);
};

// Passes when one of `found` does, and otherwise says what is wrong with the first.
async function any(found, look) {
  let first;
  for (const el of found) {
    const result = await look(el);
    if (result.ok) return result;
    first ??= { seen: `${describe(el)} ${result.seen}` };
  }
  return first ?? { seen: "nothing matches the selector" };
}

// The element that has the focus, also inside shadow roots.
function focused(root) {
  const el = root.activeElement;
  return el.shadowRoot?.activeElement ? focused(el.shadowRoot) : el;
}

function announceChange(field) {
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
  return { ok: true };
}

const calls = {
  visible: selecting((found, { seek }) =>
    any(found, el => {
      if (seek && !sight(el).ok) reveal(el);
      return sight(el);
    }),
  ),

  hidden: selecting(found => {
    const shown = found.find(present);
    return shown ? { seen: `${describe(shown)} is still shown` } : { ok: true };
  }),

  text: selecting((found, { has }) =>
    any(found, el => {
      const inner = allBearers(el, squeeze(has));
      if (inner.some(present)) return { ok: true };
      return { seen: inner.length ? "has that text, but hidden" : `reads ${JSON.stringify(squeeze(wording(el)).slice(0, 120))}` };
    }),
  ),

  count: selecting((found, { least, most }) => {
    const shown = found.filter(el => el.closest("head, select") || el.checkVisibility({ visibilityProperty: true })).length;
    const more = found.length > shown ? ` (and ${found.length - shown} not displayed)` : "";
    return shown >= least && shown <= (most ?? shown) ? { ok: true } : { seen: `found ${shown}${more}` };
  }),

  reveal: selecting(found =>
    any(found, el => {
      // Not `sight`: a section may fade in only once it has been scrolled to.
      if (!el.checkVisibility()) return { seen: "is not displayed" };
      reveal(el);
      return { ok: true };
    }),
  ),

  // Finds the point to tap, and listens for where the tap lands.
  aim: selecting(found =>
    any(found, async el => {
      if (!touchPoint(el).ok) reveal(el);
      const before = touchPoint(el);
      if (!before.ok) return before;
      await frame().then(frame);
      const after = touchPoint(el);
      if (String(before.point) !== String(after.point)) return { seen: "keeps moving" };
      // A frame keeps its events to itself.
      window[LANDING] = el.matches("iframe") ? null : { seen: "the tap did not reach the page" };
      const land = event => {
        const [target] = event.composedPath();
        window[LANDING] = receives(el, target) ? null : { seen: `the tap landed on ${describe(target)}` };
      };
      addEventListener("pointerdown", land, { capture: true, once: true });
      return after;
    }),
  ),

  // A tap that loaded another page leaves no record.
  landed: () => window[LANDING] ?? { ok: true },

  // Selects what the focused field holds, so that typing replaces it.
  select: selecting(found => {
    const field = focused(document);
    if (!found.some(el => isWithin(field, el) || el.control === field)) return { seen: "it did not take the focus" };
    if (field.isContentEditable) getSelection().selectAllChildren(field);
    else if (field.matches("input:read-write, textarea:read-write")) field.select();
    else return { seen: `${describe(field)} takes no text` };
    return { ok: true };
  }),

  // The list of a `<select>` is drawn outside the page, where no tap can be aimed.
  choose: selecting((found, { option }) =>
    any(found, el => {
      const list = el.control ?? el;
      if (!list.matches("select")) return { seen: "is not a <select>" };
      if (list.disabled || !present(list)) return { seen: "is disabled or not displayed" };
      const options = [...list.options].filter(each => !each.disabled);
      const chosen = options.find(each => squeeze(each.text) === option) ?? options.find(each => each.value === option);
      if (!chosen) return { seen: `has only ${JSON.stringify(options.map(each => each.text))}` };
      chosen.selected = true;
      return announceChange(list);
    }),
  ),

  // A field for files is often hidden behind its label, so it need not be displayed.
  upload: selecting((found, { file, content }) =>
    any(found, el => {
      const field = el.control ?? el;
      if (!field.matches("input[type=file]:enabled")) return { seen: "takes no file" };
      const bytes = Uint8Array.from(atob(content), letter => letter.charCodeAt(0));
      const transfer = new DataTransfer();
      transfer.items.add(new File([bytes], file.name, { type: file.type }));
      field.files = transfer.files;
      return announceChange(field);
    }),
  ),

  attribute: selecting((found, { name, is, has }) =>
    any(found, el => {
      const value = el.getAttribute(name);
      if (value === null) return { seen: `has no ${name}` };
      const fits = value === (is ?? value) && value.includes(has ?? "");
      return fits ? { ok: true } : { seen: `has ${name}=${JSON.stringify(value.slice(0, 120))}` };
    }),
  ),

  // Whether the page shows any text, picture or field.
  content() {
    const media = "img, svg, canvas, video, iframe, embed, object, input, select, textarea, button";
    const hasText = el => [...el.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim());
    const isShown = el => el.checkVisibility({ visibilityProperty: true }) && el.getBoundingClientRect().height > 1;
    return { ok: byCss(document, "*").some(el => (el.matches(media) || hasText(el)) && isShown(el)) };
  },
};
