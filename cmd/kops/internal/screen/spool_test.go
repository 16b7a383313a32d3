package screen

import (
	"io"
	"strings"
	"testing"
)

func TestARunIsNotHeldUpByItsReader(t *testing.T) {
	reader, writer := io.Pipe()
	var spool Spool
	spool.BeginRun()
	const lines = 100 * longBacklog
	for i := 0; i < lines; i++ {
		if err := spool.Write(writer, []byte{byte('a' + i%2)}); err != nil {
			t.Fatal(err)
		}
	}
	go func() {
		spool.EndRun()
		_ = writer.Close()
	}()
	if text, _ := io.ReadAll(reader); string(text) != strings.Repeat("ab", lines/2) {
		t.Errorf("got %d bytes, or in another order", len(text))
	}
}
