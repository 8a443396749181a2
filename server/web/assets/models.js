// The model page: a list of views, one view's sources and joins as a tree, and its advice.

import { fetchJSON } from './api.js';
import { Canvas } from './canvas.js';
import { buildRoute, createEmptyState, createErrorState, createSVGElement, createSection, h } from './dom.js';
import { formatTimestamp, highlightSQL } from './format.js';
import { render } from './render.js';

const card = { width: 460, height: 54 };
const pitch = { x: 80, y: card.height + 14 };

const statusTones = { prunable: 'good', kept: 'warn', broken: 'bad', 'on demand': 'plain', 'not checked': 'note' };
const sourceStatuses = { broken: 'broken inside', 'not checked': 'not checked inside' };

const findingKinds = {
  broken_declaration: ['bad', 'Broken declaration'],
  unprunable_join: ['warn', 'Never pruned'],
  not_null_preserving: ['note', 'Not NULL-preserving'],
  unchecked: ['note', 'Not checked'],
};

const abbreviateCardinality = (text) => text.replaceAll('MANY', 'n').replaceAll('EXACT ONE', '1').replaceAll('ONE', '0..1').replace(' TO ', ' : ');

function createSourceCard({ kind, name, alias, schema, status, link: join }, depth, row, database) {
  const tone = statusTones[join?.status] ?? 'plain';
  const isLink = schema && depth > 0;
  const element = h(isLink ? 'a.card.source' : 'div.card.source', { class: { root: depth === 0, [status === 'broken' ? 'bad' : tone]: true } },
    isLink && { href: buildRoute('models', database, schema, name) },
    { title: [name, join?.cardinality, join?.condition].filter(Boolean).join('\n') },
    h('div.line', h('b', name), h('span.kind', kind, alias && ` as ${alias}`),
      status && h(`span.chip.${statusTones[status]}`, sourceStatuses[status]), join?.status && h(`span.chip.${tone}`, join.status)),
    join && h('div.line', h('span.joined', join.kind), h('span.condition', join.condition)));
  return { element, x: depth * pitch.x, y: row * pitch.y, ...card, tone: tone === 'bad' || status === 'broken' ? 'worst' : 'plain' };
}

function createSourceEdge(from, to, join) {
  const [x, y] = [from.x + 18, to.y + card.height / 2];
  const kinds = { unused: join?.status === 'on demand', worst: join?.status === 'broken' };
  return [
    createSVGElement('path.join', { d: `M${x} ${from.y + card.height}V${y}` }),
    createSVGElement('path.join', { class: kinds, d: `M${x} ${y}H${to.x}` }),
    join?.cardinality && createSVGElement('text.cardinality', { x: (x + to.x) / 2, y: y - 7 }, abbreviateCardinality(join.cardinality)),
  ];
}

// drawModel draws each source on a separate row, indented under the source that it is joined to.
function drawModel(canvas, model, database) {
  const cards = [];
  const edges = [];
  const addSource = (source, depth, parent) => {
    const sourceCard = createSourceCard(source, depth, cards.length, database);
    cards.push(sourceCard);
    if (parent) edges.push(createSourceEdge(parent, sourceCard, source.link));
    for (const next of source.sources ?? []) addSource(next, depth + 1, sourceCard);
  };
  addSource(model.root, 0, null);
  canvas.draw(cards, edges);
  canvas.initViewport(cards[0]);
}

function createAdviceCallouts(findings, database) {
  if (!findings?.length) return h('div.callout.good', h('b', 'Nothing to change'),
    h('p', 'The data keeps every declaration, and every join can be pruned.'));
  const kinds = Object.keys(findingKinds);
  return findings.sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind)).map((finding) => {
    const [tone, title] = findingKinds[finding.kind];
    const subject = finding.schema
      ? h('a', { href: buildRoute('models', database, finding.schema, finding.subject) }, finding.subject) : finding.subject;
    return h(`div.callout.${tone}`, { 'data-kind': finding.kind }, h('b', `${title}: `, subject), h('p', finding.problem),
      finding.sampleKey && h('p', 'For example ', h('code', finding.sampleKey)), h('p.fix', finding.fix));
  });
}

// listConditions returns the full join conditions, which the cards truncate.
function listConditions(source) {
  const entry = source.link?.condition && [h('dt', source.alias || source.name), h('dd', h('code', highlightSQL(source.link.condition)))];
  return [entry || [], (source.sources ?? []).map(listConditions)].flat(Infinity);
}

// pickerFilter is module state because the page is rebuilt for each selected view.
let pickerFilter = '';

function createModelPicker({ databases, database, models }, isCurrent) {
  const links = models.map((model) => {
    const href = buildRoute('models', database, model.schema, model.name);
    return h('a', { href, 'data-key': href, title: model.name, class: { current: isCurrent(model) } },
      model.schema !== 'public' && h('span.quiet', `${model.schema}.`), model.name);
  });
  const applyFilter = (text) => {
    pickerFilter = text;
    for (const a of links) a.hidden = !a.textContent.toLowerCase().includes(text.toLowerCase());
  };
  applyFilter(pickerFilter);
  return h('div.picker',
    h('select', { 'aria-label': 'Database', onchange: ({ target }) => location.assign(buildRoute('models', target.value)) },
      databases.map((name) => h('option', { value: name }, name === database && { selected: '' }, name))),
    h('input', { type: 'search', value: pickerFilter, placeholder: 'Find a view', 'aria-label': 'Find a view', 'data-key': 'filter' },
      { oninput: ({ target }) => applyFilter(target.value) }),
    h('div.names', links));
}

export async function showModelsPage(main, signal, requestedDatabase, schema, name) {
  document.title = `${name ?? 'Models'} · Coppice`;
  const list = await fetchJSON('models', { database: requestedDatabase ?? '' }, signal);
  const { database } = list;
  const content = h('div.model');
  render(main, h('div.models', createModelPicker(list, (model) => model.schema === schema && model.name === name), content));
  main.querySelector('.names .current')?.scrollIntoView({ block: 'nearest' });
  if (!name) {
    content.append(list.models.length
      ? createEmptyState('Choose a view', 'Its sources, joins and associations are drawn here, with advice on what to change.')
      : createEmptyState('No views', 'This database has no view that you may read.'));
    return;
  }
  content.append(createEmptyState(name, 'Checking its declarations against the data…'));
  try {
    const model = await fetchJSON('model', { database, schema, name }, signal);
    const canvas = new Canvas([h('span.key.prunable', 'prunable: skipped when unused'), h('span.key.kept', 'kept: always runs'),
      h('span.key.worst', 'broken by the data')]);
    const conditions = listConditions(model.root);
    content.replaceChildren(h('div.workspace',
      h('div.summary', h('h1', name), h('span.quiet', `${model.root.kind} in ${database}.${schema}`),
        h('div.context', h('time.quiet', { id: 'checked', datetime: model.checked }, `Checked at ${formatTimestamp(model.checked)}`),
          h('a.action', { href: location.hash, 'data-key': 'check again' }, 'Check again'))),
      canvas.element,
      h('aside', createSection('Advice', createAdviceCallouts(model.findings, database)),
        model.query && createSection('SQL', h('pre', { id: 'sql' }, highlightSQL(model.query))),
        conditions.length > 0 && createSection('Join conditions', h('dl', conditions)))));
    drawModel(canvas, model, database);
  } catch (error) {
    content.replaceChildren(createErrorState(error));
  }
}
