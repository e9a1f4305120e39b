function __tailrace_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    $words[1] complete $words[2..] "$last" | string match -r '.+'
end
complete -c tailrace -f -n '__tailrace_complete >/dev/null' -a '(__tailrace_complete)'
