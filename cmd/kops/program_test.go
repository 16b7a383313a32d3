package main

import (
	"bytes"
	"strings"
	"testing"
)

func TestARenamedBinarySuggestsItsOwnName(t *testing.T) {
	var out bytes.Buffer
	words := strings.Fields("/bin/kafka-ops decommission --broker 2 --sim testdata/cluster.json --state-dir " + t.TempDir())
	if code := runProgram(t.Context(), words, streams{out: &out, err: &out}); code != exitRefused {
		t.Fatalf("exit code %d: %s", code, &out)
	}
	if !strings.Contains(out.String(), "kafka-ops reassign generate") {
		t.Errorf("the remedy names another program: %s", &out)
	}
}
