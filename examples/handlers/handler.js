// A handler for --persistent. It writes each body in capitals, and gives up on an empty one.
const readline = require("node:readline");

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  /** @type {{body: string}} */
  const { body } = JSON.parse(line);
  console.error(body.toUpperCase()); // Standard output is for answers alone.
  const answer = body ? { result: "done" } : { result: "dead", reason: "it is empty" };
  console.log(JSON.stringify(answer));
});
