package sam

import (
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEscapedSlash(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"a": "x\/y"}`)
	if err != nil {
		t.Fatal(err)
	}
	for source, want := range map[string]string{
		`a: "x\/y"`:       `x/y`,
		`a: "x\\/y"`:      `x\/y`,
		`a: "x\\\/y"`:     `x\/y`,
		`a: 'x\/y'`:       `x\/y`,
		`a: x\/y`:         `x\/y`,
		"a: |-\n  x\\/y":  `x\/y`,
		`{"a": "x\/y", }`: `x/y`,
		wide:              `x/y`,
	} {
		if v, err := parse("t", []byte(source)); err != nil || v.Get("a").text != want {
			t.Errorf("%q: got %q, %v; want %q", source, v.Get("a").text, err, want)
		}
	}
}
