// What surrounds every view: the sections, and whether the hub still answers.

import { h } from '../lib/dom.js';
import { age } from '../lib/format.js';
import { link } from '../lib/route.js';
import { notice } from './parts.js';
import { badge, icon } from './status.js';
import { switchTheme } from './theme.js';

const SECTIONS = [['', 'Fleet'], ['apps', 'Apps'], ['search', 'Search']];

/**
 * @param {{section?: string, status?: import('../lib/live.js').Source, onSignOut?: ?Function}} state
 *   without a status, nobody is signed in
 */
export function frame({ section, status, onSignOut }, content) {
  const lost = status?.error?.passing;
  return [
    h('button.skip', { onclick: () => document.querySelector('main').focus() }, 'Skip to content'),
    h('div.top', null,
      h('header.bar', null,
        h('a.brand', { href: link('') }, h('img', { src: 'assets/logo.svg', alt: '', width: 22, height: 22 }), 'Shoal'),
        status && sections(section === 'clusters' ? '' : section),
        h('div.tools', null,
          status?.data?.version && h('span.version', { title: "The hub's version" }, status.data.version),
          status && connection(status),
          h('button.quiet', { key: 'theme', onclick: switchTheme, title: 'Switch between light and dark', 'aria-label': 'Switch between light and dark' }, icon('theme')),
          onSignOut && h('button.quiet', { key: 'out', onclick: onSignOut }, 'Sign out'))),
      h('div.alert', { role: 'alert' }, lost && lostNotice(status))),
    h('main', { key: 'main', tabindex: -1, class: lost && 'lost' }, content),
  ];
}

function sections(current) {
  return h('nav', { 'aria-label': 'Sections' }, SECTIONS.map(([section, text]) =>
    h('a', { href: link(section), 'aria-current': section === current && 'page' }, text)));
}

function connection({ data, error, at }) {
  if (error?.passing) return badge('Failed', at ? `Offline for ${age(at)}` : 'Offline');
  if (error) return null;
  return data ? badge('Active', 'Live') : badge('Syncing', 'Connecting');
}

function lostNotice({ error, at }) {
  return notice('Failed', 'No contact with the hub.', error.status !== 0 && `(${error.message}) `,
    at && `What you see is from ${new Date(at).toLocaleTimeString()} and may no longer be true. `, 'This page reconnects by itself.');
}
