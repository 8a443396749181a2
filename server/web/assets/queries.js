// The list of running, recent and slowest queries.

import { describeStaleness, sleepUntilVisible, tryFetchJSON } from './api.js';
import { buildRoute, createEmptyState, h } from './dom.js';
import { formatBytes, formatCompact, formatDuration, formatTimestamp, highlightSQL } from './format.js';
import { getFocusKey, render } from './render.js';

const refreshInterval = 2000;

const getLinkKeys = ({ id }) => ({ statement: `query ${id}`, largest: `largest step ${id}` });

function createQueryRow(query, maxDuration) {
  const href = buildRoute('queries', query.id);
  const keys = getLinkKeys(query);
  return h('tr', { 'data-key': `row ${query.id}`, onclick: (event) => event.target.closest('a') || location.assign(href) },
    h('td.statement', h('a', { href, title: query.text, 'data-key': keys.statement },
      query.sqlstate && h('span.chip.bad', { title: query.error }, query.sqlstate), highlightSQL(query.text))),
    h('td.number', formatDuration(query.ms)),
    h('td.optional', h('span.meter', h('i', { style: { width: `${(100 * query.ms) / maxDuration}%` } }))),
    h('td.number.largest', query.largestOperator > 0
      && h('a', { href: buildRoute('queries', query.id, query.largestOperator), 'data-key': keys.largest }, formatCompact(query.largest))),
    h('td.number.optional', query.planned ? formatCompact(query.rows) : ''),
    h('td.number.optional', query.peakMemory === null ? '' : formatBytes(query.peakMemory)),
    h('td.quiet.origin.optional', `${query.role} @ ${query.database}`),
    h('td.quiet.number.pid', String(query.pid)),
    h('td.quiet.number.optional', formatTimestamp(query.started)));
}

function createQueryTable(id, queries) {
  const maxDuration = Math.max(...queries.map((query) => query.ms));
  return h('table.queries', { id },
    h('thead', h('tr', h('th', 'Query'), h('th.number', 'Time'), h('th.optional'), h('th.number', 'Largest step'), h('th.number.optional', 'Rows'),
      h('th.number.optional', 'Memory'), h('th.optional', 'Role'), h('th.number', 'PID'), h('th.number.optional', 'Started'))),
    h('tbody', queries.map((query) => createQueryRow(query, maxDuration))));
}

// retainFocused returns queries, with the focused query of previous appended if it is no longer in the list.
function retainFocused(queries, previous) {
  const isFocused = (query) => Object.values(getLinkKeys(query)).includes(getFocusKey());
  return queries.some(isFocused) ? queries : [...queries, ...previous.filter(isFocused)];
}

function createEndedQueryList(order, queries, searchText) {
  if (queries.length > 0) return createQueryTable(order, queries);
  if (searchText) return createEmptyState('No match', 'No query in the history has that text or fingerprint.');
  return createEmptyState('No queries yet', 'Run one with any PostgreSQL client, and it appears here.');
}

// showQueriesPage stores the search text in the URL, so that back navigation restores it.
export async function showQueriesPage(main, signal, section, initialSearch = '') {
  const order = section === 'slowest' ? 'slowest' : 'recent';
  document.title = 'Queries · Coppice';
  let searchText = initialSearch;
  let running = [];
  let ended;
  const getTabRoute = (name) => (searchText ? buildRoute(name, searchText) : buildRoute(name));
  const createTab = (name, title) => h('a', { href: getTabRoute(name), 'data-key': name, class: { current: name === order } }, title);

  function renderPage(error) {
    render(main, h('div.sheet',
      h('div', running.length > 0 && [h('h2.live', 'Running'), createQueryTable('running', running)]),
      h('div.bar', h('div.tabs', createTab('recent', 'Recent'), createTab('slowest', 'Slowest')),
        h('span.trouble', { role: 'status' }, describeStaleness(error)),
        h('input', { type: 'search', value: initialSearch, placeholder: 'Search by text or fingerprint',
          'aria-label': 'Search', 'data-key': 'search', oninput: handleSearchInput })),
      h('div', ended && createEndedQueryList(order, ended, searchText.trim()))));
  }
  async function refreshQueries() {
    const requested = searchText;
    const { data: lists, error } = await tryFetchJSON('queries', { search: requested.trim() }, signal);
    if (requested !== searchText) return;
    if (lists) {
      running = lists.running;
      ended = retainFocused(lists[order], ended ?? []);
    }
    renderPage(error);
  }
  function handleSearchInput({ target }) {
    searchText = target.value;
    refreshQueries().catch((error) => signal.aborted || reportError(error));
    history.replaceState(null, '', getTabRoute(order));
  }

  renderPage();
  for (;; await sleepUntilVisible(refreshInterval)) await refreshQueries();
}
