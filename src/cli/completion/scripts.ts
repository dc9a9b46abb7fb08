/**
 * Each script passes the words up to the cursor to `bellows __complete`. The answer has the form that kubectl expects
 * of a plugin: one candidate a line, its description after a tab, and last `:4`, or `:0` where a file will do.
 * After `--flag=`, the candidates are the values alone.
 */

const bash = `# Completion of bellows for bash.
_bellows() {
  local line=\${COMP_LINE:0:COMP_POINT} words value candidate
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  value=\${words[\${#words[@]}-1]}
  [[ $value == -*=* ]] && value=\${value#*=}
  # bash replaces only $2, which is what follows the last colon.
  local kept=\${value%"$2"}
  COMPREPLY=()
  while IFS=$'\\t' read -r candidate _; do
    case $candidate in
      :4) compopt +o default 2>/dev/null ;;
      :*) ;;
      *) COMPREPLY+=("\${candidate#"$kept"}") ;;
    esac
  done < <(command bellows __complete "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _bellows bellows
`;

const zsh = `#compdef bellows
_bellows() {
  local -a lines candidates
  local line
  lines=("\${(@f)$(command bellows __complete "\${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
  for line in "\${(@)lines[1,-2]}"; do
    line=\${line//:/\\\\:}
    candidates+=("\${line/$'\\t'/:}")
  done
  compset -P 1 '-*='
  if [[ $lines[-1] == :0 ]]; then _files; else _describe bellows candidates; fi
}
if [[ $funcstack[1] == _bellows ]]; then _bellows; else compdef _bellows bellows; fi
`;

const fish = `# Completion of bellows for fish.
function __bellows_complete
    set -l current (commandline --current-token --cut-at-cursor)
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l lines (command bellows __complete $words[2..] "$current" 2>/dev/null)
    set -l flag (string match --regex -- '^-[^=]*=' "$current")
    if test "$lines[-1]" = :0
        set lines (__fish_complete_path (string replace --regex -- '^-[^=]*=' '' "$current"))
    else
        set --erase lines[-1]
    end
    for line in $lines
        printf '%s%s\\n' "$flag" $line
    end
end
complete --command bellows --no-files --arguments '(__bellows_complete)'
`;

export const SCRIPTS: ReadonlyMap<string, string> = new Map(Object.entries({ bash, zsh, fish }));
