const js = require("@eslint/js");
const globals = require("globals");

const page = ["cli/ui/page/**"];

module.exports = [
  js.configs.recommended,
  { ignores: page, languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: page, languageOptions: { sourceType: "module", globals: globals.browser } },
];
