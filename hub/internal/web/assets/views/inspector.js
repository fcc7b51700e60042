// The panel beside a graph or a search, with one object's information and manifest.

import { path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, number, objectKey } from '../lib/format.js';
import { Scope } from '../lib/live.js';
import { linkWith, webURL } from '../lib/route.js';
import { yamlLines } from '../lib/yaml.js';
import { blank, chips, facts, muted, show } from '../ui/parts.js';
import { ago, badge, healthOf } from '../ui/status.js';

const MAX_LINES = 5000;

/** Reads the manifest of whichever object is selected. */
export class Inspector {
  #redraw;
  #open = null;

  constructor(redraw) {
    this.#redraw = redraw;
  }

  close() {
    this.#open?.scope.close();
    this.#open = null;
  }

  /**
   * @param {string} [selected] the view's `node` parameter
   * @param {any} [node] the object that it names, if that still exists
   */
  render(selected, node, cluster) {
    if (!selected || !node?.uid) this.close();
    if (!selected) return null;
    return h('aside.panel.inspector', { key: selected, 'aria-label': 'Selected object' },
      h('header', null,
        h('h2', null, node ? [muted(node.kind), ' ', node.name] : selected.split('/').at(-1)),
        h('a.close.button', { href: linkWith({ node: '' }), title: 'Close (Escape)' }, 'Close')),
      node ? [information(node), node.uid && this.#manifest(node, cluster)] : blank('absent', 'This object is not here', 'It may have been deleted.'));
  }

  #manifest(node, cluster) {
    const id = `${cluster} ${objectKey(node)}`;
    if (this.#open?.id !== id) {
      this.close();
      const scope = new Scope(this.#redraw);
      const { group, kind, namespace, name } = node;
      // Most manifests are read from the cluster itself, so ask again mainly when the object changes.
      const source = scope.poll(path`clusters/${cluster}/manifest`, { group: group || 'core', kind, namespace, name }, { every: 30_000 });
      this.#open = { id, scope, source, version: node.resourceVersion };
    }
    if (this.#open.version !== node.resourceVersion) this.#open.source.refresh();
    this.#open.version = node.resourceVersion;
    const { source } = this.#open;
    return [
      h('h3', null, 'Manifest', source.data?.freshness?.stale && badge('Stale'), node.kind === 'Secret' && muted('Values are never shown')),
      show(source, ({ manifest }) => manifestText(manifest)),
    ];
  }
}

function information(node) {
  const network = node.networkingInfo;
  return facts([
    ['Health', healthOf(node) && [badge(healthOf(node)), node.health.message && h('div', null, node.health.message)]],
    ['Namespace', node.namespace],
    ['Created', node.createdAt && ago(node.createdAt)],
    ['Owners', node.parentRefs.map(({ kind, name }) => h('div', null, muted(kind), ' ', name))],
    ...node.info.map(infoFact),
    ['Images', node.images.map((image) => h('div', null, h('code', null, image)))],
    ['Addresses', network?.ingress.map(({ ip, hostname }) => h('div', null, hostname || ip))],
    ['Links', network?.externalURLs.map((url) => h('div', null, externalLink(url)))],
    ['Selects', chips(network?.targetLabels)],
    ['Labels', chips(node.labels ?? network?.labels)],
  ]);
}

/** Requests come in thousandths, of a core or of a byte. */
function infoFact({ name, value }) {
  if (name === 'cpu' && /^\d+$/.test(value)) return ['CPU request', `${number(Number(value))}m`];
  if (name === 'memory' && /^\d+$/.test(value)) return ['Memory request', bytes(value / 1000)];
  return [name, value];
}

function externalLink(text) {
  const href = webURL(text);
  return href ? h('a', { href, target: '_blank', rel: 'noopener noreferrer' }, text) : text;
}

function manifestText(manifest) {
  const lines = yamlLines(manifest);
  return [
    h('pre.manifest', { tabindex: 0 }, lines.slice(0, MAX_LINES).map((line) => {
      const [, key, rest] = line.match(/^([\s-]*[\w./-]+:(?= |$))?(.*)$/s);
      const hang = `${Math.min(24, line.search(/\S|$/) + 2)}ch`;
      return h('div', { css: { '--hang': hang } }, key && muted(key), `${rest}\n`);
    })),
    lines.length > MAX_LINES && h('footer', null, `The first ${number(MAX_LINES)} of ${number(lines.length)} lines.`),
  ];
}
