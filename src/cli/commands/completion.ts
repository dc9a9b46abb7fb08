import { InputError } from "../../model/errors.ts";
import { SCRIPTS } from "../completion/scripts.ts";
import { own } from "../flags/flag.ts";
import { parseArguments } from "../flags/syntax.ts";
import { bool } from "../flags/types.ts";

const USAGE = `bellows completion ${[...SCRIPTS.keys()].join("|")}`;

const HELP = `Usage: ${USAGE}

Prints the script that completes commands, flags, contexts and the names of objects. To load it in every shell:

  echo 'source <(bellows completion bash)' >> ~/.bashrc
  echo 'source <(bellows completion zsh)' >> ~/.zshrc      # after compinit
  bellows completion fish > ~/.config/fish/completions/bellows.fish

kubectl's own completion covers \`kubectl bellows\`.
`;

export const OPTIONS = { help: own(bool, "false", "Show this text.") };

export async function run(args: string[]): Promise<number> {
  const { help, words } = parseArguments(OPTIONS, args);
  const text = help ? HELP : SCRIPTS.get(words.join(" "));
  if (text === undefined) throw new InputError(`usage: ${USAGE}`);
  process.stdout.write(text);
  return 0;
}
