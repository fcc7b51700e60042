// Calls the hub's REST API with the user's token.

import { query } from './route.js';
import { token } from './session.js';

const REQUEST_TIMEOUT = 30_000;
// The hub sends a heartbeat every few seconds, so a longer silence is a dead stream.
const STREAM_SILENCE = 45_000;

export class APIError extends Error {
  /** @param {number} status the HTTP status, or 0 if there was no answer */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** The same request may work later. */
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** A template tag that escapes each value as one segment of a path. */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

async function request(route, params, signal, read) {
  try {
    const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
    const response = await fetch(`v1/${route}${query(params)}`, { headers, signal, cache: 'no-store', redirect: 'error' });
    if (response.ok) return await read(response);
    const body = await response.json().catch(() => null);
    throw new APIError(response.status, body?.message || `The hub answered with HTTP status ${response.status}.`);
  } catch (error) {
    if (error instanceof APIError) throw error;
    throw new APIError(0, signal.aborted ? 'The hub did not answer in time.' : 'The hub cannot be reached.');
  }
}

/**
 * @param {string} route below /v1/
 * @param {Record<string, string|number>} params
 * @param {AbortSignal} signal
 */
export function get(route, params, signal, timeout = REQUEST_TIMEOUT) {
  return request(route, params, AbortSignal.any([signal, AbortSignal.timeout(timeout)]), (response) => response.json());
}

/**
 * Passes on each event of /v1/watch until the stream ends. EventSource is of no
 * use here, since it cannot send a header.
 * @param {(event: any) => void} onEvent
 */
export async function watch(params, signal, onEvent) {
  const silence = new AbortController();
  let timer;
  const heard = () => {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(), STREAM_SILENCE);
  };
  heard();
  try {
    await request('watch', params, AbortSignal.any([signal, silence.signal]), async (response) => {
      for await (const line of lines(response.body)) {
        heard();
        if (line.startsWith('data:')) onEvent(JSON.parse(line.slice('data:'.length)));
      }
    });
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
}

async function* lines(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (;;) {
    const { done, value } = await reader.read();
    if (done) return;
    const parts = (rest + value).split('\n');
    rest = parts.pop();
    yield* parts;
  }
}
