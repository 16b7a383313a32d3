package screen

import "testing"

func TestMarkdownKeepsTextAsText(t *testing.T) {
	for text, want := range map[string]string{
		"orders.v2_eu-west":    "orders.v2_eu-west",
		"1.5 GB":               "1.5 GB",
		"__consumer_offsets":   `\_\_consumer_offsets`,
		"a|b *c* `d` ~e~":      "a\\|b \\*c\\* \\`d\\` \\~e\\~",
		"![x](y) <b>&amp;":     `!\[x\](y) \<b\>\&amp;`,
		"http://a www.example": `http\://a www\.example`,
		"# one\n\x1b[2J":       `\# one\\n\\x1b\[2J`,
		"- item":               `\- item`,
		"12. item":             `12\. item`,
		"  + item":             `&#32;&#32;\+ item`,
		"":                     "",
	} {
		if got := Markdown(text); got != want {
			t.Errorf("Markdown(%q) = %q, want %q", text, got, want)
		}
	}
}
