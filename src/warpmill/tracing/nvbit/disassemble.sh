#!/bin/sh
# NVBit runs this as `nvdisasm -b SM90 FILE` for every function that it instruments. nvdisasm takes
# a third of a second to start, and many functions have the same code, so its answers are kept.
set -e
[ $# = 3 ] || exec nvdisasm "$@"
answer=$0-$2-$(sha256sum < "$3")
if [ ! -e "$answer" ]; then
    nvdisasm "$@" > "$answer.$$"
    mv "$answer.$$" "$answer"
fi
exec cat "$answer"
