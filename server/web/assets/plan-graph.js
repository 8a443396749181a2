// Draws a plan as a tree of cards, with the result at the top and rows flowing up to it.

import { Canvas } from './canvas.js';
import { createSVGElement, h } from './dom.js';
import { formatCompact, formatCount, formatDuration, formatExact, formatRounded } from './format.js';
import { layOutTree } from './layout.js';

const card = { width: 236, height: 72 };
const pitch = { x: card.width + 22, y: card.height + 42 };
const prunedCard = { width: 236, height: 64, pitch: 72, gap: 56, perColumn: 8 };
const maxEdgeWidth = 34;
// An estimate is flagged if the actual row count is at least `factor` times larger and at least `rows`. Overestimates
// are not flagged, since they usually result from a LIMIT or a runtime filter.
const underestimate = { factor: 10, rows: 1000 };
const hotTimeFraction = 0.2;

export const describeIdle = (plan) => (plan.state === 'running' ? 'not started' : 'did not run');

export const formatExpansionFactor = (plan) => `×${formatRounded(plan.operators[plan.blowUp.operator - 1].rowsOut / plan.blowUp.from)}`;

const isUnderestimated = ({ rowsOut, estimated }) => rowsOut >= Math.max(underestimate.rows, underestimate.factor * estimated);

// getPrimaryDetail returns the single detail shown on a card: the first condition or filter, or else the first detail.
const getPrimaryDetail = ({ details }) => (details.find(([label]) => /Cond|Filter/.test(label)) ?? details[0])?.[1] ?? '';

// formatSubject returns a note's relation, followed by its alias or association name in the query.
export const formatSubject = ({ subject, relation }) => (relation && relation !== subject ? `${relation} ${subject}`.trim() : subject);

// listPrunedNotes returns the distinct notes on pruned joins and branches, each with its occurrence count.
export function listPrunedNotes(notes) {
  const pruned = new Map();
  for (const note of notes.filter(({ kind }) => kind !== 'Kept Join')) {
    const key = JSON.stringify(note);
    pruned.set(key, { ...note, count: (pruned.get(key)?.count ?? 0) + 1 });
  }
  return [...pruned.values()];
}

function createSubjectLabel({ subject, relation }) {
  const isAliased = relation && relation !== subject;
  return h('span.subject', isAliased && h('strong', `${relation} `), h('b', subject));
}

function createPrunedCards(notes, operators) {
  const pruned = listPrunedNotes(notes);
  const bottom = Math.min(pruned.length, prunedCard.perColumn) * prunedCard.pitch;
  const left = operators.reduce((max, { x, y }) => (y < bottom ? Math.max(max, x) : max), 0) + card.width + prunedCard.gap;
  return pruned.map((note, i) => ({
    x: left + Math.floor(i / prunedCard.perColumn) * (prunedCard.width + 12), y: (i % prunedCard.perColumn) * prunedCard.pitch,
    width: prunedCard.width, height: prunedCard.height, tone: 'faint',
    element: h('div.card.pruned', { title: `${formatSubject(note)}: ${note.reason}` },
      h('div.line', createSubjectLabel(note), h('span.kind', note.kind.toLowerCase(), note.count > 1 && ` ×${note.count}`)),
      h('div.reason', note.reason)),
  }));
}

function createPrunedEdges(root, prunedCards) {
  return prunedCards.slice(0, prunedCard.perColumn).map(({ x, y }) => createSVGElement('path.unused', {
    d: `M${root.x + card.width} ${prunedCard.height / 2}H${x - prunedCard.gap / 3}V${y + prunedCard.height / 2}H${x}`,
  }));
}

export class PlanGraph {
  collapsed = new Set();

  constructor(onSelect) {
    this.onSelect = onSelect;
    this.canvas = new Canvas([h('span.key.rows', 'width: rows'), h('span.key.time', 'share of time'),
      h('span.key.worst', 'worst blow-up'), h('span.key.skipped', 'pruned or skipped')]);
    this.element = this.canvas.element;
  }

  showPlan(plan) {
    this.plan = plan;
    for (const operator of plan.operators) Object.assign(operator, { inputs: [], descendantCount: 0 });
    for (const operator of plan.operators.slice(1).reverse()) {
      const parent = plan.operators[operator.parent - 1];
      parent.inputs.unshift(operator);
      parent.descendantCount += operator.descendantCount + 1;
    }
    const entries = layOutTree(plan.operators[0], (operator) => (this.collapsed.has(operator.id) ? [] : operator.inputs));
    this.cards = new Map(entries.map(({ node, column, depth }) => [node.id, this.createCard(node, column * pitch.x, depth * pitch.y)]));
    const prunedCards = createPrunedCards(plan.notes, [...this.cards.values()]);
    const edges = entries.slice(1).map(({ node, parent }) => this.createEdge(node, parent.node));
    this.canvas.draw([...this.cards.values(), ...prunedCards],
      [createPrunedEdges(this.cards.get(1), prunedCards), edges.map((edge) => edge.path), edges.map((edge) => edge.label)]);
  }

  createCard(operator, x, y) {
    const worst = operator.id === this.plan.blowUp?.operator;
    const [, name, relation] = operator.title.match(/^(.*?)(?: on ([^]*))?$/s);
    const folded = this.collapsed.has(operator.id);
    const classes = { worst, skipped: !operator.ran, hot: operator.timeFraction >= hotTimeFraction, folded, chosen: operator.id === this.selectedID };
    const toggleLabel = folded ? 'Show its inputs' : 'Hide its inputs';
    const element = h('div.card.operator', { 'data-id': operator.id, 'data-key': `card ${operator.id}`, class: classes },
      h('button.face', { 'data-key': `operator ${operator.id}`, title: operator.title, onclick: () => this.onSelect(operator) },
        h('div.line', h('b', relation ?? name), relation && h('span.kind', name)),
        h('div.condition', getPrimaryDetail(operator)),
        h('div.line.counts',
          h('span.actual', operator.ran ? formatCount(operator.rowsOut, 'row', formatCompact) : describeIdle(this.plan)),
          h('span.estimate', { class: { off: isUnderestimated(operator) } }, `est. ${formatCompact(operator.estimated)}`),
          operator.ms > 0 && h('span.time', formatDuration(operator.ms))),
        h('i.share', { style: { width: `${100 * operator.timeFraction}%` } })),
      worst && h('span.badge', formatExpansionFactor(this.plan)),
      operator.descendantCount > 1 && h('button.fold',
        { 'data-key': `fold ${operator.id}`, 'aria-label': toggleLabel, onclick: () => this.toggleCollapsed(operator) },
        folded ? `+${operator.descendantCount}` : '−'));
    return { element, x, y, ...card, tone: worst ? 'worst' : operator.timeFraction >= hotTimeFraction ? 'hot' : 'plain' };
  }

  // createEdge scales the stroke width with the square root of the row count, so that 0.1% of the maximum is still visible.
  createEdge(operator, parent) {
    const [from, to] = [this.cards.get(operator.id), this.cards.get(parent.id)];
    const start = from.x + card.width / 2;
    const end = to.x + card.width / 2 + Math.max(-70, Math.min(70, (from.x - to.x) / 4));
    const [low, high] = [from.y, to.y + card.height];
    const middle = (low + high) / 2;
    const width = 1.5 + maxEdgeWidth * Math.sqrt(operator.rowsOut / (this.plan.largest || 1));
    const side = start < end ? -1 : 1;
    const kinds = { worst: operator.id === this.plan.blowUp?.operator, unused: !operator.ran || operator.subquery };
    return {
      path: createSVGElement('path.rows', { class: kinds, 'data-id': operator.id, 'stroke-width': width,
        d: `M${start} ${low + 20}V${low}C${start} ${middle} ${end} ${middle} ${end} ${high}v-20` },
        createSVGElement('title', `${formatExact(operator.rowsOut)} rows`)),
      label: operator.ran && createSVGElement('text', { x: start + side * (width / 2 + 6), y: low - 7, class: { before: side < 0 } },
        operator.subquery ? `${operator.subquery} ${operator.id}` : formatCompact(operator.rowsOut)),
    };
  }

  toggleCollapsed(operator) {
    if (!this.collapsed.delete(operator.id)) this.collapsed.add(operator.id);
    this.showPlan(this.plan);
    this.canvas.scrollToCard(this.cards.get(operator.id));
  }

  markSelected(id) {
    this.selectedID = id;
    for (const element of this.element.querySelectorAll('.operator')) element.classList.toggle('chosen', Number(element.dataset.id) === id);
  }

  initViewport(id) {
    this.canvas.initViewport(this.cards.get(id));
  }

  revealOperator(operator) {
    for (let id = operator.parent; id; id = this.plan.operators[id - 1].parent) this.collapsed.delete(id);
    this.showPlan(this.plan);
    this.initViewport(operator.id);
  }
}
