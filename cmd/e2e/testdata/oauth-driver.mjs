#!/usr/bin/env node
// The client under test for the conformance suite's auth scenarios: a user who logs in when mcpx
// says to. mcpx also starts it as the browser.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";

const url = process.argv.at(-1);
if (process.env.BROWSER === import.meta.filename) {
  await (await fetch(url)).text();
  process.exit();
}

const { client_id: clientId, client_secret: clientSecret } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const auth = {
  type: "oauth",
  clientId,
  clientSecret,
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
  grant: process.env.MCP_CONFORMANCE_SCENARIO.includes("client-credentials") ? "client_credentials" : undefined,
};
const home = mkdtempSync(`${tmpdir()}/mcpx-e2e`);
const env = { PATH: process.env.PATH, HOME: home, MCPX_STATE_DIR: `${home}/state`, MCPX_CONFIG: `${home}/config.json`, MCPX_IDLE_TIMEOUT: "1m", BROWSER: import.meta.filename };
writeFileSync(env.MCPX_CONFIG, JSON.stringify({ mcpServers: { s: { url, auth } } }));

function mcpx(...args) {
  const done = spawnSync("mcpx", args, { env, encoding: "utf8", timeout: 60_000 });
  process.stderr.write(done.stderr);
  return done;
}

let last = mcpx("call", "s.test-tool", "{}");
for (let logins = 0; logins < 3 && last.stderr.includes("mcpx login s"); logins++) {
  if ((last = mcpx("login", "s")).status === 0) last = mcpx("call", "s.test-tool", "{}");
}
mcpx("stop");
rmSync(home, { recursive: true });
process.exit(last.status);
