"""Completion in fish. click's own script cuts an offer at a comma, and misses `--option=value`."""

import os

from click.shell_completion import CompletionItem, ShellComplete, split_arg_string

# Completing for a nameless command gives fish's own paths, which follow quotes, ~ and variables.
_SCRIPT = """\
function %(complete_func)s
    set -l typed (commandline -ct | string collect)
    set -l before (commandline -opc | string collect)
    set -l option (string match -r -- '^--[^=]+=' "$typed")
    for offer in (env %(complete_var)s=fish_complete COMP_WORDS="$before" COMP_CWORD="$typed" \\
            %(prog_name)s)
        switch $offer
            case file
                complete -C "'' $typed"
            case dir
                complete -C "'' $typed" | string match -- '*/'
            case '*'
                printf '%%s\\n' "$option"(string sub -s 2 -- $offer)
        end
    end
end

complete --erase --command %(prog_name)s
complete --command %(prog_name)s --no-files --keep-order --arguments '(%(complete_func)s)'
"""


class Fish(ShellComplete):
    name = "fish"
    source_template = _SCRIPT

    def get_completion_args(self) -> tuple[list[str], str]:
        typed = split_arg_string(os.environ["COMP_CWORD"])
        return os.environ["COMP_WORDS"].split("\n")[1:], "".join(typed)

    def format_completion(self, item: CompletionItem) -> str:
        if item.type != "plain":
            return item.type
        return f"={item.value}\t{' '.join((item.help or '').split())}"
