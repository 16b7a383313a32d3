package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"kops/ops"
	"kops/plans"
	"kops/runbooks"
)

// smallDisk is a folder with a simulated cluster, and a plan that takes a partition to broker 2.
type smallDisk struct {
	t   *testing.T
	dir string
}

func newSmallDisk(t *testing.T) smallDisk {
	d := smallDisk{t, t.TempDir()}
	for name, text := range map[string]string{
		"cluster.json": `{"version":1,"zookeeper":true,"brokers":[{"id":1},{"id":2}],
			"topics":[{"name":"t","partitions":[{"id":0,"replicas":[1],"size_bytes":900000000}]}]}`,
		"plan.json": `{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[2]}]}`,
	} {
		if err := os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

// kops runs with a limit on the size of any file, in blocks of 512 bytes. A write past it is cut short, as on a full disk.
func (d smallDisk) kops(blocks, arguments string) (output string, code int) {
	command := exec.CommandContext(d.t.Context(), "sh", "-c", "ulimit -f "+blocks+" && exec kops --sim cluster.json --state-dir state "+arguments)
	command.Dir = d.dir
	text, err := command.CombinedOutput()
	if strings.Contains(string(text), "goroutine") {
		d.t.Fatalf("it crashed:\n%s", text)
	}
	return strings.Join(strings.Fields(string(text)), " "), codeOf(err)
}

// changes lists the replicas and every setting, which is all that the run touches.
func (d smallDisk) changes() string {
	s, err := plans.ReadSnapshot(filepath.Join(d.dir, "cluster.json"))
	if err != nil {
		d.t.Fatal(err)
	}
	return fmt.Sprint(s.Topics[0].Partitions[0].Replicas, []ops.Configs{s.Topics[0].Configs, s.Brokers[0].Configs, s.Brokers[1].Configs})
}

func TestTheStateDiskFillsAtAnyPoint(t *testing.T) {
	const execute, untouched, moved = "reassign execute --plan plan.json --yes", "[1] [map[] map[] map[]]", "[2] [map[] map[] map[]]"
	atStart, midway := 0, 0
	for blocks := 0; ; blocks++ {
		d := newSmallDisk(t)
		output, code := d.kops(fmt.Sprint(blocks), execute)
		if code == 0 {
			break
		}
		_, cause, _ := strings.Cut(output, "cannot write the journal ")
		if !strings.Contains(cause, "state/runs/") || !strings.Contains(cause, "journal.jsonl: file too large; ") || blocks > 100 {
			t.Fatalf("with %d blocks it exits %d, and says: %s", blocks, code, output)
		}
		store, next := runbooks.NewStore(filepath.Join(d.dir, "state")), execute
		runs, err := store.List()
		acted := false
		if err == nil && len(runs) > 0 {
			run, err := store.Read(runs[0].ID)
			if next = "runs resume " + runs[0].ID; err != nil || code != 1 || !strings.Contains(output, next) {
				t.Fatalf("with %d blocks the journal gives error %v; it exits %d, and says: %s", blocks, err, code, output)
			}
			acted, next = run.History().HasActed(), next+" --yes"
		} else {
			atStart++
		}
		if d.changes() != untouched {
			if midway++; !acted {
				t.Fatalf("with %d blocks the cluster became %s, and no journal says so", blocks, d.changes())
			}
		}
		if output, code := d.kops("unlimited", next); code != 0 || d.changes() != moved {
			t.Fatalf("after %d blocks, %s exits %d, leaves %s, and says: %s", blocks, next, code, d.changes(), output)
		}
	}
	if atStart == 0 || midway == 0 {
		t.Fatalf("the disk filled %d times at the start, and %d times midway", atStart, midway)
	}
}

func TestOutCannotBeWritten(t *testing.T) {
	for _, command := range []string{"snapshot", "reassign generate --drain 1", "reassign execute --plan plan.json --yes"} {
		d := newSmallDisk(t)
		if err := os.WriteFile(filepath.Join(d.dir, "earlier.json"), []byte("earlier"), 0o600); err != nil {
			t.Fatal(err)
		}
		before := d.changes()
		for path, cause := range map[string]string{
			"earlier.json": "file too large", "absent/out.json": "no such file or directory",
			"plan.json/out.json": "not a directory", ".": "it is not a regular file",
		} {
			if output, code := d.kops("0", command+" --out "+path); code != 2 || !strings.Contains(output, "cannot write "+path+": "+cause) {
				t.Errorf("%s --out %s exits %d, and says: %s", command, path, code, output)
			}
		}
		kept, _ := os.ReadFile(filepath.Join(d.dir, "earlier.json"))
		if left, _ := os.ReadDir(d.dir); string(kept) != "earlier" || len(left) != 3 || d.changes() != before {
			t.Errorf("%s left %v, with %q in earlier.json and the cluster at %s", command, left, kept, d.changes())
		}
	}
}
