// A script's imports: the runtime's built-ins, and the packages in an image.

import type { Loader } from "../api/host.ts";
import { HOST_DIR, node } from "./runtime.ts";

export function modules(): Pick<Loader, "require" | "import"> {
  const { mkdirSync, symlinkSync, writeFileSync } = node.fs;
  const folders = node.process.env.NODE_PATH?.split(":") ?? [];

  // import() ignores NODE_PATH and only looks upward, so it is called from beneath a link to each folder.
  let dir = HOST_DIR;
  for (const folder of folders.reverse()) {
    mkdirSync((dir += "/in"));
    symlinkSync(folder, `${dir}/node_modules`);
  }
  writeFileSync(`${dir}/import.cjs`, "module.exports = (name) => import(name);");
  const load = node.module.createRequire(`${dir}/import.cjs`);
  const importer: Loader["import"] = load("./import.cjs");

  function explain(error: any, name: string): never {
    const missing = /MODULE_NOT_FOUND/.test(error?.code) && String(error.message).includes(name);
    throw missing ? new Error(`cannot import "${name}": a container has only the runtime's own modules, and the packages in its --image`) : error;
  }
  return {
    require(name) {
      try {
        return load(name);
      } catch (error) {
        explain(error, name);
      }
    },
    import: (name) => importer(name).catch((error) => explain(error, name)),
  };
}
