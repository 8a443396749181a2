// Client-side router. All page state is in the URL fragment, so any page can be shared as a link.

import { createErrorState, h } from './dom.js';
import { showModelsPage } from './models.js';
import { showPlanPage } from './plan.js';
import { showQueriesPage } from './queries.js';
import { getFocusKey, requestFocus } from './render.js';

let pageController = new AbortController();
// focusKeys maps each visited URL to the data-key of the element that was focused on navigation away from it.
const focusKeys = new Map();

async function renderRoute() {
  pageController.abort();
  pageController = new AbortController();
  const { signal } = pageController;
  const main = h('main');
  document.querySelector('main').replaceWith(main);
  try {
    const [section, ...path] = location.hash.split('/').slice(1).map(decodeURIComponent);
    for (const link of document.querySelectorAll('nav a')) {
      link.classList.toggle('current', link.dataset.section === (section === 'models' ? 'models' : 'queries'));
    }
    if (section === 'models') await showModelsPage(main, signal, ...path);
    else if (section === 'queries') await showPlanPage(main, signal, ...path);
    else await showQueriesPage(main, signal, section, ...path);
  } catch (error) {
    if (!signal.aborted) main.replaceChildren(createErrorState(error));
  }
}

addEventListener('hashchange', ({ oldURL, newURL }) => {
  focusKeys.set(oldURL, getFocusKey());
  const clickedLink = document.activeElement?.href === newURL;
  requestFocus(clickedLink ? getFocusKey() : focusKeys.get(newURL));
  renderRoute();
});

// A link to the current URL fires no hashchange event, but must reload the data.
addEventListener('click', (event) => {
  const opensNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
  if (event.defaultPrevented || opensNewTab || !location.hash || event.target.closest('a')?.hash !== location.hash) return;
  requestFocus(getFocusKey());
  renderRoute();
});
renderRoute();
