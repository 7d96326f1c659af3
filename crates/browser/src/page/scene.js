// Stands in for the server, the storage and the visitor's answers to dialogs.

// The mark is in the session's storage because an accepted dialog often loads another page.
const DIALOG = "relay.dialog";

function contentType(body) {
  try {
    JSON.parse(body);
    return "application/json";
  } catch {
    return "text/plain";
  }
}

const calls = {
  store({ origin, session, key, value }) {
    if (location.origin !== origin) return { seen: "the page is off the served site", final: true };
    (session ? sessionStorage : localStorage).setItem(key, value);
    return { ok: true };
  },

  // A later stub wraps an earlier one, and so is asked first.
  stub({ url, method, status, body }) {
    const matches = (verb, address) =>
      (!method || method === verb.toUpperCase()) && new URL(address, document.baseURI).href.includes(url);
    const type = contentType(body);
    const realFetch = window.fetch;
    window.fetch = async (resource, options) => {
      const request = resource instanceof Request ? resource : { url: resource, method: "GET" };
      if (!matches(options?.method ?? request.method, request.url)) return realFetch(resource, options);
      return new Response(body || null, { status, headers: { "content-type": type } });
    };
    const realOpen = XMLHttpRequest.prototype.open;
    XMLHttpRequest.prototype.open = function (verb, address, ...rest) {
      if (!matches(verb, address)) return realOpen.call(this, verb, address, ...rest);
      Object.defineProperty(this, "status", { get: () => status, configurable: true });
      return realOpen.call(this, "GET", URL.createObjectURL(new Blob([body], { type })), ...rest);
    };
  },

  awaitDialog({ accept, words }) {
    const real = { alert, confirm, prompt };
    const once =
      answer =>
      (...parts) => {
        Object.assign(window, real);
        sessionStorage.setItem(DIALOG, "answered");
        return answer(...parts);
      };
    window.alert = once(() => undefined);
    window.confirm = once(() => accept);
    window.prompt = once((_question, suggestion) => (accept ? (words ?? suggestion ?? "") : null));
  },

  dialogWasAnswered() {
    if (!sessionStorage.getItem(DIALOG)) return { seen: "no dialog opened" };
    sessionStorage.removeItem(DIALOG);
    return { ok: true };
  },
};
