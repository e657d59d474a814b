# shellcheck shell=bash
# Bash completion for vramtrace. The build appends _vramtrace_table, which prints the commands for
# '', a command's options for 'COMMAND', and an option's argument for 'COMMAND OPTION'.

_vramtrace() {
    local current=${COMP_WORDS[COMP_CWORD]} verb=${COMP_WORDS[1]} words='' i
    COMPREPLY=()
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            if declare -F _command_offset >/dev/null; then
                _command_offset $((i + 1))
            fi
            return 0
        fi
    done
    if ((COMP_CWORD == 1)) && [[ $current == -* ]]; then
        words='--help --version'
    elif ((COMP_CWORD == 1)) || [[ $verb == help ]]; then
        words=$(_vramtrace_table '')
    elif [[ $current == -* ]]; then
        words=$(_vramtrace_table "$verb")
    else
        words=$(_vramtrace_table "$verb ${COMP_WORDS[COMP_CWORD - 1]}")
        case $words in
        MOMENT) words='peak end oom step: mark: time:' ;;
        *'|'*) words=${words//|/ } ;;
        *) return 0 ;; # bash then completes file names
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
    if [[ ${COMPREPLY[0]:-} == *: ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}

complete -o default -F _vramtrace vramtrace
