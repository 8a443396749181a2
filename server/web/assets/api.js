// Reads the server's JSON API, once or repeatedly.

// pollTimeout aborts a request that receives no response, so that the next poll can start.
const pollTimeout = 15000;

export async function fetchJSON(path, parameters, signal) {
  // fetch rejects a URL with credentials, which a relative URL would inherit from the page's URL.
  const url = `${location.origin}${location.pathname}api/${path}?${new URLSearchParams(parameters)}`;
  const response = await fetch(url, { signal });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

// tryFetchJSON calls fetchJSON with pollTimeout. It resolves to { data } or { error }, and rejects only if signal is aborted.
export async function tryFetchJSON(path, parameters, signal) {
  try {
    return { data: await fetchJSON(path, parameters, AbortSignal.any([signal, AbortSignal.timeout(pollTimeout)])) };
  } catch (error) {
    signal.throwIfAborted();
    return { error };
  }
}

export const describeStaleness = (error) => (error ? `Not up to date: ${error.message}` : '');

// sleepUntilVisible resolves after ms milliseconds, or later if the tab is hidden.
export const sleepUntilVisible = (ms) => new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), ms));
