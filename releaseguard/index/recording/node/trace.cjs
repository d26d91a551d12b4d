// What one thread loads, runs, reads and starts, from V8's coverage and from wrappers around Node's own modules.
"use strict";
const fs = require("node:fs");
const { SourceMap, syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const threads = require("node:worker_threads");

const { appendFileSync, readFileSync } = fs;
const root = readFileSync(path.join(__dirname, "root"), "utf8") + path.sep;
const output = path.join(__dirname, "output", `${process.pid}-${threads.threadId}`);
const RUNNER = /node_modules[\\/](@?(jest|vitest)|jest-[\w-]+|vite|vite-node|source-map-support)[\\/]/;
const TRANSFORM = /node_modules[\\/]@jest[\\/]transform[\\/]/;
const SCRIPT = /\.[cm]?[jt]sx?$/;
const PLUMBING = /^node:|node_modules[\\/]graceful-fs[\\/]/;
const READS = ["readFile", "open", "createReadStream", "copyFile", "cp", "openAsBlob"];
const LOOKS = ["readdir", "opendir", "exists", "access", "stat", "lstat"];
const STARTS = ["spawn", "exec", "execFile", "fork"];

let session;
let test; // What has been seen of the running test file.
let busy = false;
const reported = new Set();

function quietly(work) {
  const before = busy;
  busy = true;
  try {
    return work();
  } finally {
    busy = before;
  }
}

function write(record) {
  quietly(() => appendFileSync(output, JSON.stringify(record) + "\n"));
}

function post(method, parameters) {
  let answer;
  session.post(method, parameters, (error, result) => (answer = result)); // Within a thread, it answers at once.
  return answer;
}

/** The absolute path, if it is in the project and is no dependency. */
function own(name) {
  const text = String(name);
  const file = path.resolve(text.startsWith("file:///") ? fileURLToPath(text) : text);
  return (file + path.sep).startsWith(root) && !file.slice(root.length).split(path.sep).includes("node_modules") && file;
}

/** Report a file that was used outside any test file, so that every test may depend on it. */
function shared(name) {
  const file = own(name);
  if (file && !reported.has(file)) write({ shared: file });
  reported.add(file);
}

/** The files of the calls in progress, innermost first. */
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 100 });
  const files = new Error().stack.map((frame) => frame.getFileName());
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return files.filter((file) => file && !file.startsWith(__dirname) && !PLUMBING.test(file));
}

function wrap(holder, names, note) {
  for (const name of names.flatMap((name) => [name, `${name}Sync`]).filter((name) => holder[name])) {
    const noted = (real) =>
      new Proxy(real, {
        apply(target, self, given) {
          try {
            if (!busy) quietly(() => note(...given));
          } catch {} // A bad argument is for the real function to reject.
          return Reflect.apply(target, self, given);
        },
      });
    holder[name] = noted(holder[name]);
  }
}

function noteRead(name) {
  const file = typeof name !== "number" && own(name);
  if (!file) return;
  const stack = callers();
  // Node's own module loader leaves no caller.
  if (!stack.length || RUNNER.test(stack[0])) test?.opened.add(file);
  // A transformer's result is cached, so only the first test file would seem to need what it read.
  else if (!test || (!SCRIPT.test(file) && stack.some((caller) => TRANSFORM.test(caller)))) shared(file);
  else test.reads.add(file);
}

function noteLook(name) {
  const file = test && own(name);
  if (file && !RUNNER.test(callers()[0])) test.looks.add(file);
}

function noteUntraced() {
  if (test) test.untraced = true;
}

function noteScript({ params: { url, scriptId } }) {
  const name = url.replace(/\?.*/, "");
  const file = (name.startsWith("file:///") || path.isAbsolute(name)) && own(name);
  if (file && test) test.scripts.set(scriptId, { file, ran: new Set(), idle: new Set() });
  else if (file) shared(file);
}

function watch() {
  if (session) return;
  session = new (require("node:inspector").Session)();
  session.connect();
  session.on("Debugger.scriptParsed", noteScript);
  post("Debugger.enable", { maxScriptsCacheSize: 1e8 });
  post("Debugger.setSkipAllPauses", { skip: true });
  for (const holder of [fs, fs.promises]) {
    wrap(holder, READS, noteRead);
    wrap(holder, LOOKS, noteLook);
    wrap(holder, ["glob"], noteUntraced);
  }
  const processes = require("node:child_process");
  wrap(processes, STARTS, noteUntraced);
  wrap(processes.ChildProcess.prototype, ["spawn"], noteUntraced); // A promisified `exec` comes only here.
  threads.Worker = new Proxy(threads.Worker, {
    construct: (...given) => (noteUntraced(), Reflect.construct(...given)),
  });
  syncBuiltinESMExports();
}

function begin() {
  watch();
  test = { scripts: new Map(), reads: new Set(), opened: new Set(), looks: new Set(), untraced: false };
  post("Profiler.enable");
  post("Profiler.startPreciseCoverage", { callCount: true, detailed: false });
}

function end(counted) {
  test = undefined;
  if (counted) post("Profiler.stopPreciseCoverage"); // Or V8 keeps every test file's code.
}

/**
 * A function from an offset in the script to a line of the file. Where the offset's line is not mapped, as some
 * compilers leave a closing brace, it gives the last mapped line before it, negated.
 */
function lineFinder(scriptId, file, keptMap) {
  const code = post("Debugger.getScriptSource", { scriptId }).scriptSource;
  const text = readFileSync(file, "utf8");
  if (/\r(?!\n)|[\u2028\u2029]/.test(text + code)) return () => {}; // Tools disagree on whether these end a line.
  const starts = [0, ...Array.from(code.matchAll(/\n/g), (match) => match.index + 1)];
  const lineAt = (offset) => starts.findLastIndex((start) => start <= offset);
  const inline = [...code.matchAll(/^\/\/# sourceMappingURL=data:.*?base64,([\w+/=]+)/gm)].at(-1);
  const json = keptMap?.(file, code) ?? (inline && Buffer.from(inline[1], "base64"));
  if (!json) return code.includes(text) && !lineAt(code.indexOf(text)) ? (offset) => lineAt(offset) + 1 : () => {};
  const payload = JSON.parse(json);
  const isOfFile = payload.sources.length === 1 && path.basename(payload.sources[0]) === path.basename(file);
  if (!isOfFile || (payload.sourcesContent?.[0] ?? text) !== text) return () => {};
  const map = new SourceMap(payload);
  return (offset) => {
    const line = lineAt(offset);
    const entry = map.findEntry(line, offset - starts[line]);
    // The runner's wrapper shifts the columns of the first line.
    if (!line || !entry.generatedLine) return undefined;
    return (entry.originalLine + 1) * (entry.generatedLine === line ? 1 : -1);
  };
}

function count({ scriptId, functions }, keptMap) {
  const script = test.scripts.get(scriptId);
  if (!script) return;
  try {
    script.lineOf ??= lineFinder(scriptId, script.file, keptMap);
  } catch {
    return; // With no function known to be idle, the whole file counts as run.
  }
  for (const { functionName, ranges: [range] } of functions) {
    if (!functionName && !range.startOffset) continue; // The script itself.
    const lines = [script.lineOf(range.startOffset) ?? 0, script.lineOf(range.endOffset - 1) ?? 0];
    (range.count ? script.ran : script.idle).add(lines.join());
  }
}

/** What the test file has done: for each script, the first and last lines of the functions that ran or did not. */
function take(counted, keptMap) {
  if (counted) quietly(() => post("Profiler.takePreciseCoverage").result.forEach((each) => count(each, keptMap)));
  const spans = (set) => Array.from(set, (lines) => lines.split(",").map(Number));
  const scripts = Array.from(test.scripts.values(), ({ file, ran, idle }) => [file, spans(ran), spans(idle)]);
  const loaded = new Set(scripts.map(([file]) => file));
  const reads = [...test.reads, ...[...test.opened].filter((file) => !loaded.has(file))];
  return { scripts, reads, looks: [...test.looks], untraced: test.untraced };
}

module.exports = { begin, end, isInTest: () => Boolean(test), shared, take, watch, write };
