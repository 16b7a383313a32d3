package plans

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
)

func fileOf(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// isRefused reports whether there is an error, which must be one of input.
func isRefused(t testing.TB, err error) bool {
	t.Helper()
	if _, isInput := errors.AsType[InputError](err); err != nil && !isInput {
		t.Fatalf("not an input error: %v", err)
	}
	return err != nil
}

func wantRefusal(t testing.TB, err error, want string) {
	t.Helper()
	if !isRefused(t, err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %s", err, want)
	}
}

// asWindowsSaves returns text as Notepad and PowerShell's > and Out-File write it.
func asWindowsSaves(t *testing.T, text string) []string {
	text = strings.ReplaceAll(text, "\n", "\r\n")
	return []string{
		text, "\ufeff" + text,
		valueOf(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))(t),
		valueOf(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text))(t),
	}
}

func TestAFilePastTheLimitIsNotRead(t *testing.T) {
	path := fileOf(t, "")
	if err := os.Truncate(path, MaxDataBytes+1); err != nil {
		t.Fatal(err)
	}
	_, err := ReadSnapshot(path)
	wantRefusal(t, err, "larger than the limit of 512 MiB")
	_, err = ReadWindow(path)
	wantRefusal(t, err, "larger than the limit of 1 MiB")
}

func TestPartitionsAreCountedAcrossTopics(t *testing.T) {
	topic := `{"partitions":[{}` + strings.Repeat(",{}", MaxPartitions/2) + "]}"
	_, err := ParseSnapshot("f", []byte(`{"version":1,"topics":[`+topic+","+topic+"]}"))
	wantRefusal(t, err, "more than the limit of 2,000,000 partitions")
}

func TestYAMLThatWouldBeMisread(t *testing.T) {
	var keys strings.Builder
	for i := range mostKeys + 1 {
		fmt.Fprintf(&keys, "k%d: 1\n", i)
	}
	const head = "version: 1\nname: é\nsteps:\n"
	for text, want := range map[string]string{
		head + "- exec: ! pgrep billing":                       "f:4: YAML drops a !",
		head + "- {name: é, exec: ! pgrep billing}":            "f:4: YAML drops a !",
		head + "- exec: a\n  exec: b":                          `f:5: mapping key "exec" already defined at line 4`,
		head + strings.Repeat("- exec: a\n", MaxWindowSteps+1): "has 1001 steps",
		head + "- exec:\u00a0a":                                "f:4:8 is a no-break space",
		keys.String():                                          "more than the limit of 5000 keys",
	} {
		_, err := ReadWindow(fileOf(t, text))
		wantRefusal(t, err, want)
	}
	for _, text := range asWindowsSaves(t, head+"- exec: '! pgrep billing'\n") {
		wantEqual(t, valueOf(ReadWindow(fileOf(t, text)))(t).Steps[0].Exec, "! pgrep billing")
	}
}

func FuzzWindow(f *testing.F) {
	f.Add(string(version1(f, "window.yaml")))
	f.Add("version: 1\nname: &n w\nend: 2027-01-02\nsteps: [{exec: *n, timeout: PT1M}]")
	f.Fuzz(func(t *testing.T, text string) {
		window, err := ReadWindow(fileOf(t, text))
		if isRefused(t, err) {
			return
		}
		if window.Name == "" || len(window.Steps) == 0 || (!window.End.IsZero() && !window.End.After(window.Start)) {
			t.Fatalf("it reads as %+v", window)
		}
		for _, step := range window.Steps {
			if (step.Exec == "") == (len(step.Run) == 0) || step.TimeoutSeconds < 0 {
				t.Fatalf("a step reads as %+v", step)
			}
		}
		wantStorable(t, window)
	})
}

// wantStorable expects a window to go into a journal, and come back the same.
func wantStorable(t *testing.T, window Window) {
	var again Window
	stored := valueOf(json.Marshal(window))(t)
	if err := json.Unmarshal(stored, &again); err != nil || again.Key() != window.Key() {
		t.Fatalf("%s reads back as %+v (%v)", stored, again, err)
	}
	wantEqual(t, again.Steps, window.Steps)
}

func FuzzContexts(f *testing.F) {
	f.Add(string(version1(f, "contexts.yaml")))
	f.Add("version: 1\ncontexts:\n  a: &a {command_config: p}\n  b: {<<: *a, read_only: yes}")
	f.Fuzz(func(t *testing.T, text string) {
		contexts, err := ReadContexts(fileOf(t, text))
		if isRefused(t, err) {
			return
		}
		if _, known := contexts.Contexts[contexts.Default]; contexts.Version != "1" || (contexts.Default != "" && !known) {
			t.Fatalf("it reads as %+v", contexts)
		}
		for name, context := range contexts.Contexts {
			if (context.CommandConfig != "" || context.BootstrapServer == "") && !filepath.IsAbs(context.CommandConfig) {
				t.Fatalf("%s reads as %+v", name, context)
			}
		}
	})
}
