// The fleet: totals, what needs attention, the map, and a list of clusters.

import { h } from '../lib/dom.js';
import { bytes, count, naturally, number, sum } from '../lib/format.js';
import { clusterLink, link, replaceParams, searchLink } from '../lib/route.js';
import { anchor, blank, chips, joined, muted, numeric, panel, show, table } from '../ui/parts.js';
import { badge, countBadge, rank, tally } from '../ui/status.js';
import { attention, TROUBLED_HEALTH } from './attention.js';
import { fleetMap, objectsOf } from './map.js';

const MAX_ROWS = 50;
const COLUMNS = ['Cluster', 'State', 'Version', numeric('Objects'), numeric('Applications'), 'Owner', 'Standby', { label: 'Labels', class: 'wrapped' }];

/** @returns {import('../main.js').View} */
export function openFleet(scope, status) {
  const clusters = scope.clusters();
  const agents = scope.poll('agents');
  const apps = scope.poll('apps', { health: TROUBLED_HEALTH.join(), pageSize: 50 }, { every: 3000 });
  const render = (params) => [
    h('h1.unseen', null, 'Fleet'),
    show(status, (summary) => show(clusters, (byID) => {
      const all = [...byID.values()].sort((a, b) => rank(a.state) - rank(b.state) || naturally(a.name, b.name));
      const members = agents.data?.items ?? [];
      return [
        totals(summary, all, members),
        attention(summary, all, agents, apps),
        all.length === 0 && noClusters(),
        (all.length > 0 || members.length > 0) && show(agents, () => fleetMap(members, all)),
        all.length > 0 && clusterList(all, params),
      ];
    })),
  ];
  return { title: 'Fleet', render };
}

function totals(status, clusters, agents) {
  const apps = Object.entries(status.apps).filter(([, total]) => total > 0).sort(([a], [b]) => rank(a) - rank(b));
  const moving = clusters.filter((cluster) => cluster.movingTo.length + cluster.movingFrom.length > 0).length;
  return h('section.totals', { 'aria-label': 'Totals' },
    total('Clusters', number(clusters.length), tally(clusters.map(({ state }) => state)).map((entry) =>
      h('a', { href: link('', '', { state: entry[0] }), onclick: scrollToList }, countBadge(entry)))),
    total('Apps', number(sum(apps, ([, amount]) => amount)), apps.map((entry) => anchor(link('apps', '', { health: entry[0] }), countBadge(entry)))),
    total('Objects', number(status.resources), status.resources > 0 && anchor(searchLink({ countBy: 'kind' }), 'Count by kind')),
    total('Agents', number(agents.length || status.agents), [
      tally(agents.map(({ state }) => state)).map(countBadge),
      agents.length > 0 && muted(`${bytes(sum(agents, (agent) => agent.loadBytes))} cached`),
    ]),
    placement(status, moving));
}

/** The watch reports a move before the polled status does. */
function placement({ settled, unsettledReason }, moving) {
  if (moving > 0) return total('Placement', 'Not settled', h('span', { title: unsettledReason }, badge('Syncing', `${count(moving, 'cluster')} moving`)));
  return total('Placement', settled ? 'Settled' : 'Not settled', muted(settled ? 'Every cluster is where it belongs' : unsettledReason));
}

const scrollToList = () => document.querySelector('[aria-label=Clusters]').scrollIntoView();
const total = (name, value, details) => h('div', { key: name }, h('h2', null, name), h('p.figure', null, value), h('p.details', null, details));

function noClusters() {
  return h('section.panel', null, blank('absent', 'No clusters to show',
    'None is registered, or your account may view none.',
    ['Register one with ', h('code', null, 'shoal clusters add CONTEXT'), ', and it appears here.']));
}

function clusterList(clusters, { match = '', state = '' }) {
  const words = match.toLowerCase().split(/\s+/);
  const found = clusters.filter((cluster) => (!state || cluster.state === state) && words.every((word) => searchText(cluster).includes(word)));
  const states = new Set([...clusters.map((cluster) => cluster.state), state].filter(Boolean));
  const controls = h('div.controls', null,
    h('input', {
      type: 'search', value: match, placeholder: 'Name, label or agent', 'aria-label': 'Filter clusters',
      oninput: (event) => replaceParams({ match: event.target.value }),
    }),
    h('select', { value: state, 'aria-label': 'State', onchange: (event) => replaceParams({ state: event.target.value }) },
      h('option', { value: '' }, 'Any state'), [...states].map((name) => h('option', { key: name, value: name }, name))));
  return panel('Clusters', controls,
    found.length === 0 ? blank('search', 'No cluster matches')
      : table(COLUMNS, found.slice(0, MAX_ROWS).map(clusterRow)),
    found.length > MAX_ROWS && h('footer', null, `The first ${MAX_ROWS} of ${number(found.length)}, worst first. Filter to find others.`));
}

function searchText({ id, name, server, holders, labels }) {
  return [id, name, server, ...holders, ...Object.entries(labels).map((pair) => pair.join('='))].join(' ').toLowerCase();
}

function clusterRow(cluster) {
  return {
    key: cluster.id,
    cells: [
      anchor(clusterLink(cluster.id), cluster.name || cluster.id), badge(cluster.state), cluster.info?.serverVersion,
      number(objectsOf(cluster)), number(cluster.info?.applicationsCount), cluster.owner || muted('none'),
      joined(cluster.holders.filter((name) => name !== cluster.owner)), chips(cluster.labels),
    ],
  };
}
