package security

import (
	"io/fs"
	"strings"
	"testing"
	"unicode/utf8"
)

// As in Java. Taking it for a word would search the rest of the text again at each such comment.
func TestAnUnclosedCommentRunsToTheEnd(t *testing.T) {
	if module, err := parseJAAS("a.B required k=v /* l=w"); err != nil || len(module.options) != 1 {
		t.Fatalf("it reads as %+v (%v)", module, err)
	}
}

func FuzzJAAS(f *testing.F) {
	f.Add(plainModule + ` required username="ann" password='a\"b\101' /* c */;`)
	f.Add("a.B optional k = v // c")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	f.Fuzz(func(t *testing.T, text string) {
		if module, err := parseJAAS(text); err == nil && module.class == "" {
			t.Fatalf("it reads as %+v", module)
		}
		module, err := parseJAAS(`a.B required password="` + quote.Replace(text) + `";`)
		if utf8.ValidString(text) && (err != nil || module.options["password"] != text) {
			t.Fatalf("as a password, it reads as %+v (%v)", module, err)
		}
	})
}

// FuzzProperties follows each input with a password, which no error may show.
func FuzzProperties(f *testing.F) {
	f.Add("security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=" + plainModule + " required \\\r\n username=ann password=\"${file:p:k}\";")
	f.Add("security.protocol : SSL\n! c\nssl.keystore.type=PEM\nssl.keystore.key=\\u0041\nssl.enabled.protocols=TLSv1.2")
	f.Add("bootstrap.servers=a:1\\")
	f.Fuzz(func(t *testing.T, text string) {
		const secret = "zq8hunter2"
		// Other mechanisms look for credentials on the machine.
		if lower := strings.ToLower(text); strings.Contains(lower, "aws") || strings.Contains(lower, "oauth") || strings.Contains(text, secret) {
			return
		}
		_, err := Load("client.properties", func(path string) ([]byte, error) {
			if path != "client.properties" {
				return nil, fs.ErrNotExist
			}
			return []byte(text + "\nssl.key.password=" + secret + "\n"), nil
		})
		if err != nil && (!strings.HasPrefix(err.Error(), "client.properties") || strings.Contains(err.Error(), secret)) {
			t.Fatalf("got error %v", err)
		}
	})
}
