// Starts `onceql lsp`, which does all the work.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

// By name and not by language, since other extensions give .sql files languages of their own.
const documentSelector = ["**/*.[sS][qQ][lL]", "**/*.test.toml", "**/onceql.toml"].map((pattern) => ({ scheme: "file", pattern }));

let client;

async function start() {
  const settings = vscode.workspace.getConfiguration("onceql");
  const server = { command: settings.get("path"), args: ["--env", settings.get("environment"), "lsp"] };
  client = new LanguageClient("onceql", "onceql", server, { documentSelector });
  await client.start();
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

exports.activate = (context) => {
  const restart = (change) => change.affectsConfiguration("onceql") && stop().then(start);
  context.subscriptions.push(vscode.workspace.onDidChangeConfiguration(restart));
  return start();
};

exports.deactivate = stop;
