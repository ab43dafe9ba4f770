// The command line of each peer: VERB ADDRESS COUNT OPTIONS, the last being its worker's, in JSON.
//
//   fill    installs the schema and adds COUNT jobs
//   drain   runs COUNT jobs, and prints how many started a second, from the first to the last
//   wait    runs COUNT jobs, whose payloads are times in nanoseconds of the steady clock, and then
//           prints how many milliseconds after its time each started
//
// A worker prints "ready" once it has started.
"use strict";

/**
 * @typedef {object} Peer
 * @property {(address: string, batches: number[]) => Promise<void>} fill
 *   Adds a batch of jobs of each size.
 * @property {(address: string, options: object, handle: (payload: unknown) => void)
 *   => Promise<() => Promise<void>>} work
 *   Starts a worker, and gives the means to stop it.
 */

/**
 * @param {number} count
 * @returns {number[]}
 */
function batchesOf(count) {
  const size = 1000;
  const length = Math.ceil(count / size);
  return Array.from({ length }, (_, i) => Math.min(size, count - i * size));
}

/**
 * @param {Peer} peer
 * @param {string[]} args
 * @returns {Promise<number[]>} What to print.
 */
async function perform(peer, [verb, address, countText, optionsText]) {
  const count = Number(countText);

  /** @param {(payload: unknown, place: number) => void} note Told of each job, from place 1. */
  async function runAll(note) {
    let started = 0;
    /** @type {(value?: unknown) => void} */
    let finish = () => {};
    const finished = new Promise((resolve) => (finish = resolve));
    const stop = await peer.work(address, JSON.parse(optionsText), (payload) => {
      note(payload, ++started);
      if (started === count) finish();
    });
    console.log("ready");
    await finished;
    await stop();
  }

  /** @type {number[]} */
  const times = [];
  switch (verb) {
    case "fill":
      await peer.fill(address, batchesOf(count));
      return [];
    case "drain":
      await runAll((_, place) => {
        if (place === 1 || place === count) times.push(performance.now() / 1000);
      });
      return [(count - 1) / (times[1] - times[0])];
    case "wait":
      await runAll((pushed) => {
        times.push(Number(process.hrtime.bigint() - BigInt(String(pushed))) / 1e6);
      });
      return times;
    default:
      throw new Error(`there is no verb ${verb}`);
  }
}

/** @param {Peer} peer */
async function main(peer) {
  for (const figure of await perform(peer, process.argv.slice(2))) console.log(figure);
}

module.exports = { main };
