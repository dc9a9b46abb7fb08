/**
 * The library has no limit on cost, matches with a backtracking engine, and allows no index inside `has`.
 * So an expression is written out again with each step inside `metered`, and with those two replaced.
 */
import type { ASTNode } from "@marcbachmann/cel-js";

/** Their first argument names a variable. */
const BINDERS = new Set(["all", "exists", "exists_one", "map", "filter", "bind"]);
const NAMESPACES = new Set(["cel", "optional"]);
/** No attribute is a time, and reading one can take long. */
const REFUSED = new Set(["duration", "timestamp"]);

export function rewrite(root: ASTNode, source: string): string {
  const list = (nodes: readonly ASTNode[]): string => nodes.map(write).join(", ");

  function write(node: ASTNode): string {
    if (node.op === "value") return source.slice(node.start, node.end);
    if (node.op === "id" && NAMESPACES.has(node.args)) return node.args;
    return `metered(${step(node)})`;
  }

  function call(name: string, args: readonly ASTNode[]): string {
    const [first] = args;
    if (REFUSED.has(name)) throw new Error(`${name}() is not supported`);
    if (name === "has" && first?.op === ".") return `"${first.args[1]}" in members(${write(first.args[0])})`;
    return `${name === "matches" ? "matchesRe2" : name}(${list(args)})`;
  }

  function method(name: string, receiver: ASTNode, args: readonly ASTNode[]): string {
    const [first, ...rest] = args;
    if (name === "matches") return call(name, [receiver, ...args]);
    const binds = BINDERS.has(name) && first?.op === "id";
    return `${write(receiver)}.${name}(${binds ? `${first.args}, ${list(rest)}` : list(args)})`;
  }

  function step(node: Exclude<ASTNode, { op: "value" }>): string {
    switch (node.op) {
      case "id":
        return node.args;
      case ".":
      case ".?":
        return `${write(node.args[0])}${node.op}${node.args[1]}`;
      case "[]":
      case "[?]":
        return `${write(node.args[0])}${node.op.slice(0, -1)}${write(node.args[1])}]`;
      case "call":
        return call(...node.args);
      case "rcall":
        return method(...node.args);
      case "list":
        return `[${list(node.args)}]`;
      case "map":
        return `{${node.args.map((entry) => entry.map(write).join(": ")).join(", ")}}`;
      case "?:":
        return `${write(node.args[0])} ? ${write(node.args[1])} : ${write(node.args[2])}`;
      case "in":
        return `${write(node.args[0])} in members(${write(node.args[1])})`;
      case "!_":
      case "-_":
        return `${node.op[0]}${write(node.args)}`;
      default:
        return node.args.map(write).join(` ${node.op} `);
    }
  }

  return write(root);
}
