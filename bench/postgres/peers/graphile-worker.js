"use strict";

// It reads this as it loads, and would otherwise log each job.
process.env.NO_LOG_SUCCESS = "1";

const { Logger, makeWorkerUtils, run } = require("graphile-worker");
const { main } = require("./command.js");

// Its own would print to standard output, among the figures.
const logger = new Logger(() => (level, message) => {
  if (level === "error") console.error(message);
});

main({
  async fill(connectionString, batches) {
    const utils = await makeWorkerUtils({ connectionString, logger });
    await utils.migrate();
    for (const length of batches) {
      await utils.addJobs(Array.from({ length }, () => ({ identifier: "job", payload: {} })));
    }
    await utils.release();
  },

  async work(connectionString, options, handle) {
    const runner = await run({
      taskList: { job: handle },
      crontab: "",
      preset: { worker: { connectionString, logger, ...options } },
    });
    return () => runner.stop();
  },
});
