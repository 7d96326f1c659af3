// Whether the browser draws the page, and whether the page has come to rest.

const frame = () =>
  new Promise(done => {
    requestAnimationFrame(() => done(true));
    setTimeout(() => done(false), 500);
  });

// Spinners and scroll-driven animations never end, so they are not waited for.
const animating = () =>
  document.getAnimations().some(a => a.playState === "running" && Number.isFinite(a.effect?.getComputedTiming().endTime));

/** What scrolls the page. An app shell scrolls a pane instead of the document. */
const scroller = () => {
  const pane = el => el.scrollHeight > el.clientHeight && /auto|scroll/.test(getComputedStyle(el).overflowY);
  let el = document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  const root = document.scrollingElement;
  if (root.scrollHeight > innerHeight) el = null;
  while (el && !pane(el)) el = el.parentElement;
  return el ?? root;
};

const calls = {
  async pulse() {
    const shape = () => [document.getElementsByTagName("*").length, scrollX, scrollY, visualViewport.pageTop].join();
    const before = shape();
    const seeing = document.visibilityState === "visible" && (await frame()) && (await frame()) && (await frame());
    const loaded = document.readyState === "complete" && document.fonts.status === "loaded";
    const [load] = performance.getEntriesByType("navigation");
    const status = load instanceof PerformanceNavigationTiming ? load.responseStatus : 0;
    return { seeing, still: loaded && !animating() && shape() === before, address: location.href, status };
  },

  scroll({ to, by }) {
    const el = scroller();
    el.scrollTo({ top: to === "top" ? 0 : to === "bottom" ? el.scrollHeight : el.scrollTop + by, behavior: "instant" });
  },

  view: () => ({ path: location.pathname + location.search + location.hash, top: scroller().scrollTop }),

  scrollTo(top) {
    scroller().scrollTo({ top, behavior: "instant" });
  },
};
