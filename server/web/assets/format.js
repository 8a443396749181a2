// Formats numbers, timestamps and SQL for display.

import { h } from './dom.js';

const compactFormat = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const roundedFormat = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export const formatExact = (n) => n.toLocaleString('en');
export const formatCompact = (n) => (n < 10000 ? formatExact(n) : n < 1e15 ? compactFormat.format(n) : n.toExponential(0));
export const formatRounded = (n) => roundedFormat.format(n);
export const formatCount = (n, noun, formatNumber = formatExact) => `${formatNumber(n)} ${noun}${n === 1 ? '' : 's'}`;

export function formatDuration(ms) {
  if (ms < 1) return `${Math.round(ms * 1000)} µs`;
  return ms < 1000 ? `${formatRounded(ms)} ms` : `${formatRounded(ms / 1000)} s`;
}

export function formatBytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${formatRounded(n / 1024 ** power)} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

export function formatTimestamp(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: 'medium', hourCycle: 'h23', dateStyle: isToday ? undefined : 'short' });
}

const keywords = new Set(`all analyze and as asc between by case constants create cross delete desc distinct else end exact except
  exists explain false filter from full group having in inner insert intersect into is join language lateral left like limit many
  merge not null offset on one or order outer over partition recursive referential returning right select set then to true union
  update using values when where with`.split(/\s+/));

const tokenPattern = /(?<comment>--.*|\/\*[^]*?\*\/)|(?<literal>'[^']*'|\$\d+|\d[\d.]*)|"[^"]*"|[\p{L}_][\p{L}\d_$]*|[^]/gu;

// highlightSQL returns syntax-highlighted nodes whose concatenated text equals sql.
export function highlightSQL(sql) {
  const nodes = [''];
  for (const { 0: text, groups } of sql.matchAll(tokenPattern)) {
    const kind = groups.comment ? 'comment' : groups.literal ? 'literal' : keywords.has(text.toLowerCase()) && 'keyword';
    if (kind) nodes.push(h(`span.${kind}`, text), '');
    else nodes[nodes.length - 1] += text;
  }
  return nodes;
}
