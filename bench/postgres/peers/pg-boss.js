"use strict";

const { PgBoss } = require("pg-boss");
const { main } = require("./command.js");

const queue = "jobs";

/**
 * Its upkeep and its schedules are off, so that it spends all its time on jobs.
 * @param {string} connectionString
 */
function start(connectionString) {
  return new PgBoss({ connectionString, supervise: false, schedule: false }).start();
}

main({
  async fill(address, batches) {
    const boss = await start(address);
    await boss.createQueue(queue);
    for (const length of batches) {
      const jobs = Array.from({ length }, () => ({ data: {} }));
      await boss.insert(queue, jobs);
    }
    await boss.stop();
  },

  async work(address, options, handle) {
    const boss = await start(address);
    await boss.work(queue, options, async (jobs) => {
      for (const job of jobs) handle(job.data);
    });
    return () => boss.stop();
  },
});
