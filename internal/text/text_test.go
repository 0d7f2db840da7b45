package text

import "testing"

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"plain é 日本":        "plain é 日本",
		"a\r\nb\tc":         "a  b c",
		"bell\a \x1b[2J":    "bell\ufffd \ufffd[2J",
		"\u202egnp.exe":     "\ufffdgnp.exe",
		"bad \xff \uffff .": "bad \ufffd \ufffd .",
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestClip(t *testing.T) {
	for n, want := range map[int]string{0: "", 3: "…", 5: "…", 6: "日…", 8: "日…", 9: "日本語"} {
		if got := Clip("日本語", n); got != want {
			t.Errorf("Clip to %d = %q, want %q", n, got, want)
		}
	}
}
