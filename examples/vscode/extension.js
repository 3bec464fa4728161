// Starts the language server once a spec is open. docs/how-to/editors.md says how to install this.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("csdsl").get("program"), args: ["lsp"] };
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "csdsl" }));
  client = new LanguageClient("csdsl", "csdsl", server, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
