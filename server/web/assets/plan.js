// The page of one query: its summary metrics, its operator graph and its SQL.

import { describeStaleness, sleepUntilVisible, tryFetchJSON } from './api.js';
import { buildRoute, createEmptyState, createErrorState, createSection, h } from './dom.js';
import {
  formatBytes, formatCompact, formatCount, formatDuration, formatExact, formatRounded, formatTimestamp, highlightSQL,
} from './format.js';
import { PlanGraph, describeIdle, formatExpansionFactor, formatSubject, listPrunedNotes } from './plan-graph.js';
import { render } from './render.js';

const refreshInterval = 1000;
const maxHotSpots = 5;

async function copyLink({ currentTarget: button }) {
  await navigator.clipboard.writeText(location.origin + location.pathname + location.hash);
  button.textContent = 'Copied';
}

function createSummaryMetrics(plan, onSelect) {
  const createMetric = (label, value) => h('div.figure', h('b', value), h('span', label));
  const largest = plan.operators[plan.largestOperator - 1];
  const selectLargest = (event) => {
    event.preventDefault();
    onSelect(largest);
  };
  return [
    createMetric(plan.state === 'running' ? 'so far' : 'time', formatDuration(plan.ms)),
    plan.planned && createMetric('result rows', formatExact(plan.rows)),
    largest && h('a.figure',
      { id: 'largest', 'data-key': 'largest', href: buildRoute('queries', plan.id, largest.id), title: largest.title, onclick: selectLargest },
      h('b', formatCompact(plan.largest)), h('span', 'largest step')),
    plan.peakMemory !== null && createMetric('peak memory', formatBytes(plan.peakMemory)),
    largest && createMetric('operators', formatExact(plan.operators.length)),
    h('div.context', { 'data-key': 'context' }, h(`span.chip.${{ running: 'live', failed: 'bad', finished: 'good' }[plan.state]}`, plan.state),
      h('span.quiet', `${plan.role} @ ${plan.database} · pid ${plan.pid} · ${formatTimestamp(plan.started)}`),
      navigator.clipboard && h('button', { 'data-key': 'copy', onclick: copyLink }, 'Copy link')),
  ];
}

function createDiagnostics(plan, onSelect) {
  const worst = plan.blowUp && plan.operators[plan.blowUp.operator - 1];
  return [
    plan.error && h('div.callout.bad', h('b', `Failed with ${plan.sqlstate}`), h('p', plan.error)),
    worst && h('button.callout.bad', { id: 'blow-up', 'data-key': 'blow-up', onclick: () => onSelect(worst) },
      h('b', `Worst blow-up: ${worst.title}, ${formatExpansionFactor(plan)}`),
      h('p', `It turned ${formatCount(plan.blowUp.from, 'row')} into ${formatExact(worst.rowsOut)}. `,
        'See whether its condition covers a whole key, or filter or aggregate before it.')),
    plan.notes.filter((note) => note.broken).map((note) => h('div.callout.warn', h('b', `The data breaks the declaration of ${note.subject}`),
      h('p', `The join had to run: ${note.reason}.`))),
  ];
}

function createOperatorDetails(plan, operator) {
  const createProperty = (label, value) => [h('dt', label), h('dd', value)];
  return createSection(`${operator.title} · #${operator.id}`, h('dl', { id: 'operator' },
    createProperty('Rows', operator.ran ? `${formatExact(operator.rowsIn)} in, ${formatExact(operator.rowsOut)} out` : describeIdle(plan)),
    createProperty('Estimate', `${formatExact(operator.estimated)} out`),
    operator.reduced > 0 && createProperty('Semi-join', `${formatCount(operator.reduced, 'row')} removed`),
    createProperty('Time', formatDuration(operator.ms)),
    operator.memory > 0 && createProperty('Memory', formatBytes(operator.memory)),
    operator.details.map(([label, text]) => createProperty(label, h('code', highlightSQL(text))))));
}

function createHotSpotSection(plan, onSelect) {
  const slowest = plan.operators.filter((operator) => operator.ms > 0).sort((a, b) => b.ms - a.ms).slice(0, maxHotSpots);
  return slowest.length > 1 && createSection('Where the time went', slowest.map((operator) => h('button.spot',
    { 'data-key': `hot spot ${operator.id}`, onclick: () => onSelect(operator) },
    h('span.name', operator.title, h('span.quiet', ` #${operator.id}`)),
    h('span.meter', h('i', { style: { width: `${100 * operator.timeFraction}%` } })),
    h('span.number', `${formatRounded(Math.round(100 * operator.timeFraction))}%`))));
}

function createNoteSection(id, title, notes) {
  return notes.length > 0 && createSection(title, h('dl', { id }, notes.map((note) => [h('dt', formatSubject(note)), h('dd', note.reason)])));
}

function createGraphPlaceholder(plan) {
  if (plan.restricted) return createEmptyState('Restricted plan', plan.restricted);
  return plan.state === 'running' ? createEmptyState('Planning', 'The plan appears here once it has been chosen.')
    : createEmptyState('No plan', 'Planning was interrupted.');
}

class PlanPage {
  summary = h('div');
  staleness = h('p.trouble', { role: 'status' });
  diagnostics = h('div');
  details = h('div');
  notes = h('div');
  placeholder = h('div');
  graph = new PlanGraph((operator) => this.selectOperator(operator.id));
  navigateToOperator = (operator) => {
    this.graph.revealOperator(operator);
    this.selectOperator(operator.id);
  };

  constructor(main, text, operatorID) {
    this.requestedID = operatorID;
    main.replaceChildren(h('div.workspace', h('div', this.summary, this.staleness), this.placeholder,
      h('aside', this.diagnostics, createSection('SQL', h('pre', { id: 'sql' }, highlightSQL(text))), this.details, this.notes)));
  }

  selectOperator(id) {
    this.selectedID = id;
    history.replaceState(null, '', buildRoute('queries', this.plan.id, id));
    this.showDetails();
    this.details.scrollIntoView({ block: 'nearest' });
  }

  showDetails() {
    this.graph.markSelected(this.selectedID);
    render(this.details, createOperatorDetails(this.plan, this.plan.operators[this.selectedID - 1]));
  }

  showGraph() {
    const { plan, graph } = this;
    const isFirst = !this.selectedID;
    if (isFirst) {
      this.selectedID = plan.operators[this.requestedID - 1]?.id ?? plan.blowUp?.operator ?? 1;
      this.placeholder.replaceWith(graph.element);
    }
    graph.showPlan(plan);
    this.showDetails();
    if (isFirst) graph.initViewport(this.selectedID);
  }

  showPlan(plan) {
    this.plan = plan;
    const total = plan.operators.reduce((sum, operator) => sum + operator.ms, 0);
    for (const operator of plan.operators) operator.timeFraction = operator.ms / (total || 1);
    render(this.summary, h('div.summary', createSummaryMetrics(plan, this.navigateToOperator)));
    render(this.diagnostics, createDiagnostics(plan, this.navigateToOperator));
    render(this.notes, createHotSpotSection(plan, this.navigateToOperator),
      createNoteSection('kept', 'Unused joins that had to run', plan.notes.filter((note) => note.kind === 'Kept Join')),
      createNoteSection('pruned', 'Pruned', listPrunedNotes(plan.notes)),
      plan.fingerprint && createSection('Fingerprint', h('code', plan.fingerprint)));
    if (plan.operators.length > 0) this.showGraph();
    else render(this.placeholder, createGraphPlaceholder(plan));
  }
}

// showPlanPage polls until the query has ended. After a failed poll, the last plan stays visible.
export async function showPlanPage(main, signal, id, operatorID) {
  document.title = 'Plan · Coppice';
  let page;
  for (;; await sleepUntilVisible(refreshInterval)) {
    const { data: plan, error } = await tryFetchJSON(`queries/${encodeURIComponent(id)}`, {}, signal);
    if (plan) page ??= new PlanPage(main, plan.text, operatorID);
    if (!page) {
      render(main, createErrorState(error));
      if (error.status === 404) return;
      continue;
    }
    page.staleness.textContent = describeStaleness(error);
    if (plan) page.showPlan(plan);
    if (page.plan.state !== 'running') return;
  }
}
