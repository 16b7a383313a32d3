package hooks

import (
	"bytes"
	"os"
	"strings"
	"time"
)

// keeper copies a command's output to the log, which holds 4 MiB at most: the start, and the end.
//
// Only dd passes on each read at once, which matters when a daemon holds the pipe open for ever. It counts
// reads and not bytes, so fill calls it until the file is full, and fails once the file no longer grows.
// What follows the start of the log goes to two files in turn, which join the log when the pipe closes.
// The last cat is for a full disk, which must not block the command.
const keeper = `
fill() {
	size=0
	while [ $(($2 - size)) -ge 1024 ]; do
		dd bs=1024 count=$((($2 - size) / 1024)) >>"$1"
		before=$size
		size=$(($(wc -c <"$1") + 0))
		[ "$size" -gt "$before" ] || return
	done
}
if fill "$1" $((3583 * 1024)); then
	gap=
	while fill "$1.2" $((256 * 1024)); do
		[ -e "$1.1" ] && gap=yes
		mv -f "$1.2" "$1.1"
	done
	[ "$gap" ] && printf '\n[kops: output is left out here]\n' >>"$1"
	cat "$1.1" "$1.2" >>"$1"
	rm -f "$1.1" "$1.2"
fi
cat >/dev/null`

// endMark is the line that the wrapper writes after the command. Once the keeper has passed it on, the output is complete.
const endMark = "[kops: the hook has ended]"

const (
	// outputDelay bounds the wait for the keeper, when the mark was never written or has been crowded out.
	outputDelay = 3 * time.Second
	outputPoll  = 5 * time.Millisecond
	tailBytes   = 2000
)

// awaitOutput returns the last that a command wrote. kept is closed when the keeper ends, and is nil if another process started it.
func awaitOutput(log string, kept <-chan struct{}) string {
	deadline := time.After(outputDelay)
	for waiting := true; ; {
		output := readLog(log)
		if end := bytes.LastIndex(output, []byte(endMark)); end >= 0 {
			return tail(output[:end])
		}
		if !waiting {
			return tail(output)
		}
		select {
		case <-kept:
			waiting = false
		case <-deadline:
			waiting = false
		case <-time.After(outputPoll):
		}
	}
}

// readLog reads the newest part first, so that nothing is missed when the keeper moves it on meanwhile.
func readLog(log string) []byte {
	var output []byte
	for _, path := range []string{log + ".2", log + ".1", log} {
		part, _ := os.ReadFile(path) // only a long output has all three
		output = append(part, output...)
	}
	return output
}

func tail(output []byte) string {
	return strings.TrimSpace(strings.ToValidUTF8(string(output[max(0, len(output)-tailBytes):]), "?"))
}
